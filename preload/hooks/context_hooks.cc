// The calls that start the driver, and that make, join and end contexts.
#include <array>
#include <atomic>

#include "preload/hooks/hooks.h"
#include "preload/serve/allocations.h"
#include "preload/serve/captures.h"
#include "preload/serve/contexts.h"
#include "preload/serve/frees.h"
#include "preload/serve/tarn_library.h"
#include "preload/serve/waits.h"

namespace tarn::preload {
namespace {

// To a device's primary context.
struct References {
  std::atomic<int> of_program{0};
  std::atomic<bool> tarns_was_dropped{false};  // It does not take another.
};

// Devices that share an entry only keep their contexts longer.
References& ReferencesTo(CUdevice device) {
  static constinit std::array<References, 64> references{};
  return references[static_cast<size_t>(device) % references.size()];
}

template <typename Create>
CUresult Created(const CUcontext* context, Create create) {
  const CUresult result = Retried(create);
  if (result == CUDA_SUCCESS) TheContexts().NoteCreated(*context);
  return result;
}

const Context* ServedPrimary(CUdevice device) {
  return StateOfTarn() == TarnState::kServing ? TheContexts().FindPrimary(device) : nullptr;
}

// Runs `end`, which may end `context`. That is null if Tarn has nothing in it.
template <typename End>
CUresult EndContext(const Context* context, End end) {
  const auto end_with_captures = [&] {
    const CUresult result = end();
    ForgetCapturesOfEndedContexts();
    return result;
  };
  if (context == nullptr) return end_with_captures();
  // The times of the context's work can be read only while it lives. And that work may depend on a
  // thread of another context, whose calls the lock would keep waiting.
  const bool profiling = !Tarn().options.profile.file.empty();
  if (profiling || TheContexts().AnyBeside(*context)) {
    if (Fence fence(*context); fence.recorded() == CUDA_SUCCESS) fence.Await();
  }
  const std::unique_lock ending(context_end_mutex);
  if (profiling && !AnyCapture()) Tarn().ProfileFlush();
  TheContexts().PrepareEnd(*context);
  const CUresult result = end_with_captures();
  TheContexts().ForgetEnded();
  return result;
}

// Tarn has a reference of its own, which must not keep the context past the program's last one.
CUresult ReleasePrimary(CUdevice device, decltype(driver::DevicePrimaryCtxRelease)& release) {
  References& references = ReferencesTo(device);
  const Context* const context = references.of_program == 1 ? ServedPrimary(device) : nullptr;
  return EndContext(context, [&] {
    const CUresult result = release(device);
    if (result != CUDA_SUCCESS) return result;
    --references.of_program;
    if (context == nullptr || references.tarns_was_dropped || !PrimaryIsActive(device))
      return result;
    release(device);
    references.tarns_was_dropped = !PrimaryIsActive(device);
    // If the context lives on, someone else holds it, and Tarn gets its reference back.
    CUcontext unused = nullptr;
    if (!references.tarns_was_dropped) driver::DevicePrimaryCtxRetain(&unused, device);
    return result;
  });
}

CUresult Destroy(CUcontext handle, decltype(driver::CtxDestroy)& destroy) {
  if (StateOfTarn() != TarnState::kOff) TheContexts().NoteDestroying(handle);
  const bool serving = StateOfTarn() == TarnState::kServing;
  return EndContext(serving ? TheContexts().Find(handle) : nullptr,
                    [&] { return destroy(handle); });
}

// Without memory yet, a plain pool would put off enabling access, perhaps until the program has
// disabled it.
CUresult GiveFirstPage(const Context& owner) {
  return WithContext(owner.handle, [&] {
    void* block = nullptr;
    const cudaError_t error =
        Tarn().BlockMalloc(&block, kDeviceAlignment, owner.pools->device, NewBlockWord(0, 0));
    return AsResult(error == cudaSuccess ? Tarn().FreeUnused(block) : error);
  });
}

}  // namespace

// Otherwise Tarn starts at the first allocation, which may come after the first kernel.
CUresult hook::Init(unsigned flags) {
  const CUresult result = driver::Init(flags);
  if (result == CUDA_SUCCESS && StateOfTarn() == TarnState::kUnused) {
    const Result<Options> options = OptionsInEnvironment();
    if (options.ok() && options->profile.kernels == KernelTracing::kOn) StartTarn();
  }
  return result;
}

CUresult hook::CtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return Created(context, [&] { return driver::CtxCreate_v2(context, flags, device); });
}

CUresult hook::CtxCreate_v3(CUcontext* context, CUexecAffinityParam* affinities, int count,
                            unsigned flags, CUdevice device) {
  return Created(context,
                 [&] { return driver::CtxCreate_v3(context, affinities, count, flags, device); });
}

CUresult hook::CtxCreate_v4(CUcontext* context, CUctxCreateParams* parameters, unsigned flags,
                            CUdevice device) {
  return Created(context, [&] { return driver::CtxCreate_v4(context, parameters, flags, device); });
}

CUresult hook::CtxDestroy(CUcontext context) { return Destroy(context, driver::CtxDestroy); }

CUresult hook::CtxDestroy_v2(CUcontext context) { return Destroy(context, driver::CtxDestroy_v2); }

CUresult hook::CtxDetach(CUcontext context) { return Destroy(context, driver::CtxDetach); }

CUresult hook::DevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const CUresult result = Retried([&] { return driver::DevicePrimaryCtxRetain(context, device); });
  if (result == CUDA_SUCCESS) ++ReferencesTo(device).of_program;
  return result;
}

CUresult hook::DevicePrimaryCtxRelease(CUdevice device) {
  return ReleasePrimary(device, driver::DevicePrimaryCtxRelease);
}

CUresult hook::DevicePrimaryCtxRelease_v2(CUdevice device) {
  return ReleasePrimary(device, driver::DevicePrimaryCtxRelease_v2);
}

CUresult hook::DevicePrimaryCtxReset(CUdevice device) {
  return EndContext(ServedPrimary(device), [&] { return driver::DevicePrimaryCtxReset(device); });
}

CUresult hook::DevicePrimaryCtxReset_v2(CUdevice device) {
  return EndContext(ServedPrimary(device),
                    [&] { return driver::DevicePrimaryCtxReset_v2(device); });
}

// Besides reaching mapped pages, this makes a free wait for the current context too.
CUresult hook::CtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  const CUresult result = Retried([&] { return driver::CtxEnablePeerAccess(peer, flags); });
  if (result != CUDA_SUCCESS || !AwaitTarn()) return result;
  const std::shared_lock keep_contexts(context_end_mutex);
  const Context* const user = TheContexts().Register(CurrentContext());
  const Context* const owner = TheContexts().Register(peer);
  if (user == nullptr || owner == nullptr || owner->pools == nullptr) return result;
  TheContexts().NotePeer(*user, *owner);
  if (Tarn().Stats(owner->pools->device).pages_created == 0) GiveFirstPage(*owner);
  return AsResult(Tarn().PoolEnableAccess(owner->pools->device, user->device));
}

CUresult hook::CtxDisablePeerAccess(CUcontext peer) {
  const CUresult result = driver::CtxDisablePeerAccess(peer);
  if (result == CUDA_SUCCESS && StateOfTarn() == TarnState::kServing) {
    TheContexts().ForgetPeer(CurrentContext(), peer);
  }
  return result;
}

}  // namespace tarn::preload
