// The seam between the ops and an allocator. ops/memory has the implementations.
#ifndef TARN_OPS_CORE_MEMORY_H_
#define TARN_OPS_CORE_MEMORY_H_

#include <driver_types.h>

#include <cstddef>

namespace tarn::ops {

// A block is aligned to 256 bytes. It is allocated, used and freed in the order of one stream.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  // These throw tarn::Error. `size` is not 0.
  virtual void* Allocate(size_t size, cudaStream_t stream) = 0;
  // By default, Allocate and cudaMemsetAsync.
  virtual void* AllocateZeroed(size_t size, cudaStream_t stream);

  virtual cudaError_t Free(void* block, size_t size, cudaStream_t stream) noexcept = 0;
};

}  // namespace tarn::ops

#endif  // TARN_OPS_CORE_MEMORY_H_
