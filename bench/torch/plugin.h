// PyTorch's caching allocator behind a C interface, exported as `tarn_torch_plugin`.
#ifndef TARN_BENCH_TORCH_PLUGIN_H_
#define TARN_BENCH_TORCH_PLUGIN_H_

#include <driver_types.h>

#include <cstddef>

extern "C" struct TorchPlugin {
  // Fails unless PyTorch's expandable_segments setting is as expected.
  cudaError_t (*start)(bool expandable);
  cudaError_t (*allocate)(void** block, size_t size, cudaStream_t stream);
  cudaError_t (*free)(void* block);
  cudaError_t (*empty_cache)();
  const char* (*last_error)();
};

#endif  // TARN_BENCH_TORCH_PLUGIN_H_
