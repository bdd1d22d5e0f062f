// The methods of CudaDriver that find, start and keep contexts.
#include <utility>

#include "allocator/driver/cuda/calling.h"

namespace tarn {

Code CudaDriver::CurrentContext(Context& context) { return StreamContext(kLegacyStream, context); }

Code CudaDriver::PrimaryContext(DeviceId device, Context& context) {
  TARN_PASS_ON(Load());
  ContextHandle primary{};
  TARN_PASS_ON(HoldPrimary(device, primary));
  return Identity(primary, context);
}

bool CudaDriver::HasCurrentContext() { return Load() == Code::kOk && HasContext(*cuda_); }

Code CudaDriver::WithContext(const Context& context, const std::function<Code()>& call) {
  TARN_PASS_ON(Load());
  return static_cast<Code>(
      InContext(*cuda_, Raw(context.handle), [&] { return static_cast<CUresult>(call()); }));
}

std::vector<DeviceId> CudaDriver::ActiveDevices() {
  std::vector<DeviceId> devices;
  if (Load() != Code::kOk) return devices;
  CUdevice device = 0;
  for (int ordinal = 0; cuda_->DeviceGet(&device, ordinal) == CUDA_SUCCESS; ++ordinal) {
    unsigned flags = 0;
    int active = 0;
    cuda_->DevicePrimaryCtxGetState(device, &flags, &active);
    if (active != 0) devices.push_back(DeviceId{ordinal});
  }
  return devices;
}

bool CudaDriver::IsAlive(const Context& context) {
  CudaId id = 0;
  return Load() == Code::kOk && context.handle != ContextHandle{} &&
         cuda_->CtxGetId(Raw(context.handle), &id) == CUDA_SUCCESS && id == context.id;
}

Code CudaDriver::StreamContext(StreamHandle stream, Context& context) {
  TARN_PASS_ON(Prepare(stream));
  CUcontext raw = nullptr;
  TARN_PASS_ON(Run([&] {
    return stream <= kPerThreadStream ? cuda_->CtxGetCurrent(&raw)
                                      : cuda_->StreamGetCtx(Raw(stream), &raw);
  }));
  return Identity(Wrap<ContextHandle>(raw), context);
}

Code CudaDriver::Prepare(StreamHandle stream) {
  TARN_PASS_ON(Load());
  if (stream > kPerThreadStream) return Code::kOk;
  if (CUcontext current = nullptr;
      cuda_->CtxGetCurrent(&current) == CUDA_SUCCESS && current != nullptr) {
    CudaId id = 0;
    const bool ended = cuda_->CtxGetId(current, &id) == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return ended ? Revive(Wrap<ContextHandle>(current)) : Code::kOk;
  }
  ContextHandle primary{};
  TARN_PASS_ON(HoldPrimary(DeviceId{0}, primary));
  return static_cast<Code>(cuda_->CtxSetCurrent(Raw(primary)));
}

Code CudaDriver::Identity(ContextHandle handle, Context& context) {
  CudaId id = 0;
  CUdevice device = 0;
  TARN_PASS_ON(cuda_->CtxGetId(Raw(handle), &id));
  TARN_PASS_ON(InContext(*cuda_, Raw(handle), [&] { return cuda_->CtxGetDevice(&device); }));
  context = {handle, id, DeviceId{device}};
  // Comparing first keeps threads that call this often from fighting over the cache line.
  if (device_in_use_.load(std::memory_order_relaxed) != context.device) {
    device_in_use_.store(context.device, std::memory_order_relaxed);
  }
  RetainIfPrimary(context);
  WatchForEnd(context);
  return Code::kOk;
}

void CudaDriver::WatchForEnd(const Context& context) {
  thread_local uint64_t latest = UINT64_MAX;
  if (on_context_end_ == nullptr || cuda_->CtxSetLocal == nullptr ||
      std::exchange(latest, context.id) == context.id) {
    return;
  }
  if (const Guard guard(watched_mutex_); !watched_.insert(context.id).second) return;
  cuda_->CtxSetLocal(Raw(context.handle), this, this, [](CUcontext, void*, void* driver) {
    static_cast<CudaDriver*>(driver)->on_context_end_();
  });
}

Code CudaDriver::HoldPrimary(DeviceId device, ContextHandle& handle) {
  CUcontext raw = nullptr;
  TARN_PASS_ON(RetainPrimary(*cuda_, device, raw));
  KeepOneReference(device);
  handle = Wrap<ContextHandle>(raw);
  return Code::kOk;
}

// A reset keeps references. `tarn run` drops Tarn's with the program's last, so that the context
// ends when it would have; it can do so only if there is just one.
void CudaDriver::KeepOneReference(DeviceId device) {
  const auto number = static_cast<CUdevice>(device);
  if (static_cast<size_t>(number) >= kMostDevices || !primaries_[number].held.exchange(true))
    return;
  const RelaxedCaptureMode relaxed(*cuda_);
  cuda_->DevicePrimaryCtxRelease(number);
  unsigned flags = 0;
  int active = 0;
  CUcontext unused = nullptr;
  if (cuda_->DevicePrimaryCtxGetState(number, &flags, &active) == CUDA_SUCCESS && active == 0) {
    RetainPrimary(*cuda_, device, unused);
  }
}

void CudaDriver::RetainIfPrimary(const Context& context) {
  const auto device = static_cast<CUdevice>(context.device);
  if (static_cast<size_t>(device) >= kMostDevices) return;
  Primary& primary = primaries_[device];
  if (const ContextHandle known = primary.handle;
      known != ContextHandle{} && (known != context.handle || primary.retained_id == context.id)) {
    return;
  }

  // Only retaining tells a primary context's handle, and that would start an inactive one.
  unsigned flags = 0;
  int active = 0;
  CUcontext raw = nullptr;
  if (cuda_->DevicePrimaryCtxGetState(device, &flags, &active) != CUDA_SUCCESS || active == 0 ||
      RetainPrimary(*cuda_, context.device, raw) != CUDA_SUCCESS) {
    return;
  }
  primary.handle = Wrap<ContextHandle>(raw);
  if (raw == Raw(context.handle)) {
    primary.retained_id = context.id;
    KeepOneReference(context.device);
  } else {
    cuda_->DevicePrimaryCtxRelease(device);
  }
}

Code CudaDriver::Revive(ContextHandle handle) {
  CUdevice device = 0;
  if (cuda_->CtxGetDevice(&device) != CUDA_SUCCESS) device = 0;
  for (size_t i = 0; i < kMostDevices; ++i) {
    if (primaries_[i].handle == handle) device = static_cast<CUdevice>(i);
  }
  CUcontext primary = nullptr;
  TARN_PASS_ON(RetainPrimary(*cuda_, DeviceId{device}, primary));
  if (primary == Raw(handle)) {
    KeepOneReference(DeviceId{device});
    return Code::kOk;
  }
  cuda_->DevicePrimaryCtxRelease(device);
  return Code::kContextDestroyed;
}

}  // namespace tarn
