// Finds the most memory in use on the device, with any allocator.
#ifndef TARN_TOOLS_TRAIN_GAUGE_H_
#define TARN_TOOLS_TRAIN_GAUGE_H_

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "tarn/ops/memory.hpp"

namespace tarn::train {

// Passes every call on to another Memory. While it watches, it reads the device after each
// Allocate, since an allocator that caches nothing shows its peak only then.
class Gauge final : public ops::Memory {
 public:
  explicit Gauge(std::shared_ptr<Memory> memory) : memory_(std::move(memory)) {}

  void* Allocate(size_t size, cudaStream_t stream) override {
    void* const block = memory_->Allocate(size, stream);
    if (watching_) Read();
    return block;
  }
  void* AllocateZeroed(size_t size, cudaStream_t stream) override {
    return memory_->AllocateZeroed(size, stream);
  }
  cudaError_t Free(void* block, size_t size, cudaStream_t stream) noexcept override {
    return memory_->Free(block, size, stream);
  }
  void Trim() override { memory_->Trim(); }

  void StartWatching() { watching_ = true; }
  void StopWatching() { watching_ = false; }

  // Returns the highest reading so far, which counts every process on the device.
  size_t Read() {
    size_t free = 0;
    size_t total = 0;
    if (cudaMemGetInfo(&free, &total) == cudaSuccess) peak_ = std::max(peak_, total - free);
    return peak_;
  }

 private:
  std::shared_ptr<Memory> memory_;
  bool watching_ = false;
  size_t peak_ = 0;
};

}  // namespace tarn::train

#endif  // TARN_TOOLS_TRAIN_GAUGE_H_
