// Changes to the calling thread's CUDA state that last for one scope.
#ifndef TARN_ALLOCATOR_DRIVER_CUDA_THREAD_STATE_H_
#define TARN_ALLOCATOR_DRIVER_CUDA_THREAD_STATE_H_

#include "allocator/driver/cuda/cuda_library.h"

namespace tarn {

// While any thread captures in global mode, calls such as an event query invalidate the capture
// unless the calling thread is in relaxed mode.
class RelaxedCaptureMode {
 public:
  explicit RelaxedCaptureMode(const CudaLibrary& cuda)
      : cuda_(cuda), changed_(cuda.ThreadExchangeStreamCaptureMode(&mode_) == CUDA_SUCCESS) {}
  ~RelaxedCaptureMode() {
    if (changed_) cuda_.ThreadExchangeStreamCaptureMode(&mode_);
  }
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;

 private:
  const CudaLibrary& cuda_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool changed_;
};

// Runs `call` with `context` current.
template <typename Call>
CUresult InContext(const CudaLibrary& cuda, CUcontext context, Call call) {
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  CUcontext current = nullptr;
  if (cuda.CtxGetCurrent(&current) == CUDA_SUCCESS && current == context) return call();

  if (const CUresult pushed = cuda.CtxPushCurrent(context); pushed != CUDA_SUCCESS) return pushed;
  const CUresult result = call();
  cuda.CtxPopCurrent(&current);
  return result;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_CUDA_THREAD_STATE_H_
