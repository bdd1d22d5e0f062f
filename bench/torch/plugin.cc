#include "bench/torch/plugin.h"

#include <c10/cuda/CUDACachingAllocator.h>

#include <exception>
#include <stdexcept>
#include <string>

namespace {

namespace caching = c10::cuda::CUDACachingAllocator;

std::string last_error;

template <typename Call>
cudaError_t Guarded(Call call) {
  try {
    call();
    return cudaSuccess;
  } catch (const c10::OutOfMemoryError&) {
    last_error = "out of memory";
    return cudaErrorMemoryAllocation;
  } catch (const c10::Error& error) {
    last_error = error.what_without_backtrace();
  } catch (const std::exception& error) {
    last_error = error.what();
  }
  return cudaErrorUnknown;
}

cudaError_t Start(bool expandable) {
  return Guarded([&] {
    caching::init(c10::cuda::device_count_ensure_non_zero());
    if (c10::CachingAllocator::AcceleratorAllocatorConfig::use_expandable_segments() !=
        expandable) {
      throw std::runtime_error("PyTorch is already in its other mode; use a process for each");
    }
  });
}

cudaError_t Allocate(void** block, size_t size, cudaStream_t stream) {
  return Guarded([&] { *block = caching::raw_alloc_with_stream(size, stream); });
}

cudaError_t Free(void* block) {
  return Guarded([&] { caching::raw_delete(block); });
}

cudaError_t EmptyCache() {
  return Guarded([] { caching::emptyCache(); });
}

const char* LastError() { return last_error.c_str(); }

}  // namespace

extern "C" const TorchPlugin tarn_torch_plugin = {Start, Allocate, Free, EmptyCache, LastError};
