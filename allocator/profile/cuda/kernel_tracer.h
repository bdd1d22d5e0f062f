// Records all of the process's device work through CUPTI.
#ifndef TARN_ALLOCATOR_PROFILE_CUDA_KERNEL_TRACER_H_
#define TARN_ALLOCATOR_PROFILE_CUDA_KERNEL_TRACER_H_

#include <cstdint>

#include "allocator/base/status.h"
#include "allocator/profile/platform.h"

namespace tarn {

// Once in a process. `history` lives until the process ends.
Status StartKernelTracer(History& history);

// As Platform::CollectKernels. It does nothing unless the tracer has started.
uint64_t FlushKernelTracer(Platform::Collection collection);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CUDA_KERNEL_TRACER_H_
