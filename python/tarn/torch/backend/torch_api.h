// The parts of PyTorch's allocator interface that the backend names.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_TORCH_API_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_TORCH_API_H_

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/util/Synchronized.h>
#include <tarn/adapter.h>
#include <torch/headeronly/version.h>

#include <algorithm>
#include <memory>
#include <string>

#define TARN_TORCH_SINCE(minor) (TORCH_VERSION_MINOR >= (minor))

namespace tarn::pytorch {

namespace caching = c10::cuda::CUDACachingAllocator;

using c10::DeviceIndex;
using c10::MempoolId_t;
using caching::CUDAAllocator;
using caching::TraceEntry;

// The call stack that PyTorch's history keeps for an event.
using Context = std::shared_ptr<c10::GatheredContext>;

// A wait for memory reached the option `timeout`, or was interrupted.
class WaitEnded : public c10::Error {
  using Error::Error;
};

// Throws if `code`, the result of this thread's latest call to Tarn, is a failure.
inline void Check(cudaError_t code) {
  if (code == cudaSuccess) [[likely]]
    return;
  const std::string message =
      c10::str("CUDA error: ", cudaGetErrorString(code), "\n", tarnGetLastErrorMessage());
  if (code == cudaErrorTimeout) throw WaitEnded({__func__, __FILE__, __LINE__}, message);
  TORCH_CHECK(false, message);
}

// Whether a capture is announced or under way. Asking ends the announcements that have lapsed.
inline bool AnyCapture() {
  int any = 0;
  Check(tarnAnyCapture(&any));
  return any != 0;
}

// This thread's latest failure for want of memory, in words that follow "Tarn is".
inline std::string ExplainShortage() {
  std::string text = tarnGetLastErrorMessage();
  text.erase(0, text.find(' '));  // The name of the C function.
  text.resize(std::min(text.size(), text.rfind("\nTo see which calls")));
  return text;
}

// Finds a function of the driver, which the backend does not link.
template <typename Function>
Function* DriverFunction(const char* name) {
  void* function = nullptr;
  C10_CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, 0, nullptr));
  return reinterpret_cast<Function*>(function);
}

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_TORCH_API_H_
