#include "stream.h"

#include <array>
#include <atomic>

namespace tarn::pytorch {
namespace {

// One that was seen to be each device's.
std::array<std::atomic<void*>, C10_COMPILE_TIME_MAX_GPUS> contexts;

// Null in a new thread, although the runtime has a current device there. This takes about 10 ns,
// and a call to the runtime several times that.
void* CurrentContext() {
  static const auto get = DriverFunction<int(void**)>("cuCtxGetCurrent");
  void* context = nullptr;
  return get(&context) == 0 ? context : nullptr;
}

struct Identified {
  DeviceIndex device = -1;
  c10::StreamId id = 0;
  void* context = nullptr;  // A green context, for one, has a default stream of its own.
  tarnKnownStream known{};
};

constinit thread_local Identified last_identified;

// The default stream cannot be captured. Anyone may capture PyTorch's others, so Tarn has to look.
[[gnu::noinline]] tarnKnownStream IdentifyAnew(c10::cuda::CUDAStream stream) {
  const OnDevice on(stream.device_index());
  const cudaStream_t handle = stream.stream();
  const auto identify = handle == nullptr ? tarnStreamPromise : tarnStreamIdentify;
  tarnKnownStream known{handle, 0};
  if (!IsExternal(stream) && identify(&known, handle) != cudaSuccess) return {handle, 0};
  last_identified = {stream.device_index(), stream.id(), CurrentContext(), known};
  return known;
}

}  // namespace

tarnKnownStream Identify(c10::cuda::CUDAStream stream) {
  const Identified last = last_identified;
  const bool is_same = last.id == stream.id() && last.device == stream.device_index() &&
                       last.context == CurrentContext();
  return is_same ? last.known : IdentifyAnew(stream);
}

bool HasContext() { return CurrentContext() != nullptr; }

OnDevice::OnDevice(DeviceIndex device) {
  void* const context = CurrentContext();
  if (context != nullptr && context == contexts[device].load(std::memory_order_relaxed)) return;
  // PyTorch's idea of the current device may be one that it has put off switching to.
  int current = -1;
  C10_CUDA_CHECK(cudaGetDevice(&current));
  if (context == nullptr || current != device) {
    guard_.set_index(device);
    C10_CUDA_CHECK(c10::cuda::SetDevice(device, /*force=*/true));
  }
  contexts[device].store(CurrentContext(), std::memory_order_relaxed);
}

}  // namespace tarn::pytorch
