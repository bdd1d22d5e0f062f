// PyTorch's streams, and the device that a call to Tarn needs to be current.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_STREAM_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_STREAM_H_

#include <c10/cuda/CUDAGuard.h>

#include "torch_api.h"

namespace tarn::pytorch {

// PyTorch never destroys its own streams. An external one may be destroyed at any time, and its
// handle given to another. PyTorch's id for it is its handle.
inline bool IsExternal(c10::cuda::CUDAStream stream) {
  return stream.id() != 0 && stream.id() == reinterpret_cast<c10::StreamId>(stream.stream());
}

// For tarnTensorTryMalloc. It is quick if the calling thread's last call had the same stream.
tarnKnownStream Identify(c10::cuda::CUDAStream stream);

// Whether any context is current on this thread. It is far quicker than a call to the runtime.
bool HasContext();

// Makes a device's context current, since that decides which stream a null handle is.
class OnDevice {
 public:
  explicit OnDevice(DeviceIndex device);

 private:
  c10::cuda::OptionalCUDAGuard guard_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_STREAM_H_
