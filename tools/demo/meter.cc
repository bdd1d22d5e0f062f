#include "tools/demo/meter.h"

#include <algorithm>

#include "ops/core/check.h"

namespace tarn::demo {
namespace {

size_t FreeBytes() {
  size_t free = 0;
  size_t total = 0;
  TARN_OPS_CALL(cudaMemGetInfo, &free, &total);
  return free;
}

}  // namespace

Meter::Meter(std::shared_ptr<Memory> (*make_memory)())
    : free_at_start_(FreeBytes()), least_free_(free_at_start_), memory_(make_memory()) {}

void* Meter::Allocate(size_t size, cudaStream_t stream) {
  void* const block = memory_->Allocate(size, stream);
  CountAllocation(size);
  return block;
}

void* Meter::AllocateZeroed(size_t size, cudaStream_t stream) {
  void* const block = memory_->AllocateZeroed(size, stream);
  CountAllocation(size);
  return block;
}

cudaError_t Meter::Free(void* block, size_t size, cudaStream_t stream) noexcept {
  live_ -= size;
  const cudaError_t code = memory_->Free(block, size, stream);
  if (failed_free_ == cudaSuccess) failed_free_ = code;
  return code;
}

void Meter::Read() { least_free_ = std::min(least_free_, FreeBytes()); }

void Meter::CheckFrees() const { ops::Check(failed_free_, "freeing a block"); }

void Meter::CountAllocation(size_t size) {
  live_ += size;
  if (live_ <= peak_live_) return;
  peak_live_ = live_;
  Read();
}

}  // namespace tarn::demo
