#include "preload/serve/waits.h"

#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "preload/driver/driver.h"
#include "preload/serve/frees.h"
#include "preload/serve/ordered_pools.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

// A page of its own, which the driver cannot unmap before the device has finished.
constexpr size_t kDummySize = size_t{2} << 20;
constexpr std::chrono::microseconds kPollEvery(20);

std::vector<const Context*> UsersOf(const Block& block) {
  const std::shared_lock keep_contexts(context_end_mutex);
  if (block.kind == Kind::kDevice) return TheContexts().PeersOf(*block.context);
  std::vector<const Context*> users = TheContexts().RegisterAll();
  std::erase_if(users, [&](const Context* each) {
    return block.kind == Kind::kOrdered && each->device != block.device &&
           !IsOrderedPeer(each->device, block.device);
  });
  return users;
}

}  // namespace

Fence::Fence(const Context& context) : context_(context) {
  const auto record = [](void* self) {
    Fence& fence = *static_cast<Fence*>(self);
    fence.recorded_ = WithContext(fence.context_.handle, [&] { return fence.Record(); });
  };
  // Tarn is not told of a capture that begins after `main`.
  if (!AnyCapture()) Tarn().UnlessCapturing(record, this);
}

Fence::~Fence() { Destroy(); }

CUresult Fence::Await() {
  const RelaxedMode relaxed;
  return driver::EventSynchronize(event_);
}

void Fence::AwaitOrEnd() {
  const RelaxedMode relaxed;
  for (;; std::this_thread::sleep_for(kPollEvery)) {
    const std::shared_lock keep_contexts(context_end_mutex);
    if (IdOf(context_.handle) != context_.id) event_ = nullptr;  // It went with the context.
    if (event_ == nullptr || driver::EventQuery(event_) != CUDA_ERROR_NOT_READY) return Destroy();
  }
}

// The host waits as the program asked that it should in this context.
CUresult Fence::Record() {
  const RelaxedMode relaxed;
  unsigned flags = 0;
  driver::CtxGetFlags(&flags);
  const unsigned sleeps = (flags & CU_CTX_SCHED_BLOCKING_SYNC) != 0 ? CU_EVENT_BLOCKING_SYNC : 0;
  const CUresult created = driver::EventCreate(&event_, CU_EVENT_DISABLE_TIMING | sleeps);
  return created == CUDA_SUCCESS ? driver::CtxRecordEvent(context_.handle, event_) : created;
}

void Fence::Destroy() {
  const RelaxedMode relaxed;
  if (event_ != nullptr) driver::EventDestroy_v2(std::exchange(event_, nullptr));
}

CUresult FreeDummy(const Block& block) {
  void* on_host = nullptr;
  CUdeviceptr on_device = 0;
  const auto allocate = [&](bool pinned) {
    const RelaxedMode relaxed;
    return pinned ? driver::MemAllocHost_v2(&on_host, kDummySize)
                  : driver::MemAlloc_v2(&on_device, kDummySize);
  };
  const auto free = [&] {
    return on_host != nullptr ? driver::MemFreeHost(on_host) : driver::MemFree_v2(on_device);
  };
  CUresult result = allocate(block.kind == Kind::kPinned);
  // A free works on a full device too.
  if (result == CUDA_ERROR_OUT_OF_MEMORY) result = Retried([&] { return allocate(true); });
  if (result != CUDA_SUCCESS) return result;
  result = free();
  if (result != CUDA_SUCCESS) {
    const RelaxedMode relaxed;
    free();
  }
  return result;
}

CUresult AwaitOtherUsers(const Block& block) {
  for (const Context* other : UsersOf(block)) {
    if (other->handle == CurrentContext()) continue;
    std::optional<Fence> fence;
    {
      const std::shared_lock keep_contexts(context_end_mutex);
      if (IdOf(other->handle) != other->id) continue;
      std::optional<CUresult> result = fence.emplace(*other).recorded();
      if (!result) {
        const RelaxedMode relaxed;
        result = WithContext(other->handle, [&] { return FreeDummy(block); });
      }
      if (*result != CUDA_SUCCESS) return *result;
    }
    fence->AwaitOrEnd();
  }
  return CUDA_SUCCESS;
}

}  // namespace tarn::preload
