// CUDA's own allocators, for comparison.
#ifndef TARN_OPS_MEMORY_CUDA_MEMORY_H_
#define TARN_OPS_MEMORY_CUDA_MEMORY_H_

#include <memory>

#include "ops/core/memory.h"

namespace tarn::ops {

// cudaMalloc and cudaFree.
std::shared_ptr<Memory> CudaMallocMemory();

// cudaMallocAsync's allocator, in a new pool on the current device. Its release threshold is at the
// maximum, so it keeps what it has taken until it is destroyed, which waits for the device.
std::shared_ptr<Memory> CudaAsyncMemory();

}  // namespace tarn::ops

#endif  // TARN_OPS_MEMORY_CUDA_MEMORY_H_
