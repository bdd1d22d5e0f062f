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
#define TARN_FIND(name)                                                                     \
  decltype(&cu##name) const name = reinterpret_cast<decltype(&cu##name)>(dlsym(library, "c" \
                                                                                        "u" #name))
  TARN_FIND(DeviceGetAttribute);
  TARN_FIND(DeviceGetName);
  TARN_FIND(EventSynchronize);
  TARN_FIND(MemcpyAsync);
  TARN_FIND(PointerGetAttributes);
  TARN_FIND(StreamWaitEvent);
#undef TARN_FIND
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CUDA_DRIVER_CALLS_H_
