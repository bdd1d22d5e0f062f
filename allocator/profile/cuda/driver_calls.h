// The driver's functions that only the profiler needs.
#ifndef TARN_ALLOCATOR_PROFILE_CUDA_DRIVER_CALLS_H_
#define TARN_ALLOCATOR_PROFILE_CUDA_DRIVER_CALLS_H_

#include <cuda.h>
#include <dlfcn.h>

namespace tarn {

// Requires that a CudaDriver has loaded the driver. Stream 0 is the legacy stream.
struct DriverCalls {
  static const DriverCalls& Get() {
    static const DriverCalls calls;
    return calls;
  }

  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
// NOLINTBEGIN(bugprone-macro-parentheses): it is the name being declared.
#define TARN_FIND(name) \
  decltype(&::name) const name = reinterpret_cast<decltype(&::name)>(dlsym(library, #name))
  TARN_FIND(cuDeviceGetAttribute);
  TARN_FIND(cuDeviceGetName);
  TARN_FIND(cuEventSynchronize);
  TARN_FIND(cuMemcpyAsync);
  TARN_FIND(cuPointerGetAttributes);
  TARN_FIND(cuStreamGetId);
  TARN_FIND(cuStreamIsCapturing);
  TARN_FIND(cuStreamWaitEvent);
// NOLINTEND(bugprone-macro-parentheses)
#undef TARN_FIND
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CUDA_DRIVER_CALLS_H_
