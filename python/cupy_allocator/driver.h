// The driver's functions that the library calls itself.
#ifndef TARN_PYTHON_CUPY_ALLOCATOR_DRIVER_H_
#define TARN_PYTHON_CUPY_ALLOCATOR_DRIVER_H_

#include <cuda.h>
#include <dlfcn.h>

namespace tarn::cupy {

class Driver {
 public:
  // Only once CuPy has found a device, which shows that there is a driver with these functions.
  static const Driver& Get() {
    static const Driver driver;
    return driver;
  }

  CUcontext context() const {
    CUcontext current = nullptr;
    get_context_(&current);
    return current;
  }
  void SetContext(CUcontext context) const { set_context_(context); }
  bool GetDevice(CUdevice& device) const { return get_device_(&device) == CUDA_SUCCESS; }

  // True of an invalidated capture too.
  bool IsCapturing(CUstream stream) const {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return stream != CU_STREAM_LEGACY && get_status_(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

 private:
  template <typename Function>
  static Function Find(const char* name) {
    return reinterpret_cast<Function>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
  }

  decltype(&cuCtxGetCurrent) get_context_ = Find<decltype(get_context_)>("cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set_context_ = Find<decltype(set_context_)>("cuCtxSetCurrent");
  decltype(&cuCtxGetDevice) get_device_ = Find<decltype(get_device_)>("cuCtxGetDevice");
  decltype(&cuStreamIsCapturing) get_status_ = Find<decltype(get_status_)>("cuStreamIsCapturing");
};

}  // namespace tarn::cupy

#endif  // TARN_PYTHON_CUPY_ALLOCATOR_DRIVER_H_
