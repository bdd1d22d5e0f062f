// The profiler's platform on NVIDIA's driver, NVTX and CUPTI.
#ifndef TARN_ALLOCATOR_PROFILE_CUDA_CUDA_PLATFORM_H_
#define TARN_ALLOCATOR_PROFILE_CUDA_CUDA_PLATFORM_H_

#include <memory>

#include "allocator/profile/platform.h"

namespace tarn {

// It loads nothing until it is used. Only one in a process may trace kernels, and it must then live
// until the process ends.
std::unique_ptr<Platform> MakeCudaPlatform();

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CUDA_CUDA_PLATFORM_H_
