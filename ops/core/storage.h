// One block from a Memory: a tensor's elements, or a workspace.
#ifndef TARN_OPS_CORE_STORAGE_H_
#define TARN_OPS_CORE_STORAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ops/core/memory.h"
#include "tarn/stream.hpp"

namespace tarn::ops {

enum class Fill : uint8_t { kNone, kZeros };

// Frees on the stream that it was allocated on, and keeps that stream and its Memory alive.
class Storage {
 public:
  // A size of 0 gives a null block.
  Storage(const std::shared_ptr<Memory>& memory, size_t size, const Stream& stream, Fill fill)
      : block_(Allocate(*memory, size, stream, fill), Release{memory, size, stream}) {}

  void* data() const { return block_.get(); }
  size_t size() const { return block_.get_deleter().size; }
  cudaStream_t stream() const { return block_.get_deleter().stream; }

 private:
  struct Release {
    std::shared_ptr<Memory> memory;
    size_t size;
    Stream stream;

    void operator()(void* block) const { memory->Free(block, size, stream); }
  };

  static void* Allocate(Memory& memory, size_t size, cudaStream_t stream, Fill fill) {
    if (size == 0) return nullptr;
    return fill == Fill::kZeros ? memory.AllocateZeroed(size, stream)
                                : memory.Allocate(size, stream);
  }

  std::unique_ptr<void, Release> block_;
};

}  // namespace tarn::ops

#endif  // TARN_OPS_CORE_STORAGE_H_
