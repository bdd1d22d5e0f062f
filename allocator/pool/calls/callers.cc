#include "allocator/pool/calls/callers.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "allocator/pool/calls/inventory.h"

namespace tarn {

void Callers::Refresh() {
  if (!state_.contexts.Ended().empty()) [[unlikely]] {
    const Guard guard(losses_);
    const std::vector<Context> ended = state_.contexts.Ended();
    for (const Context& context : ended) {
      state_.graphs.LoseWith(context);
      state_.contexts.Abandon(context);
    }
    for (const Context& context : ended) Lose(context);
    for (const Context& context : ended) state_.contexts.Forget(context);
  }
  state_.graphs.ReleaseGone();
}

Result<Caller> Callers::OnStream(StreamHandle stream) {
  constexpr std::string_view kDoing = "identifying the stream";
  Driver& driver = state_.driver;
  StreamState state;
  TARN_RETURN_IF_ERROR(driver.Check(driver.Identify(stream, state), kDoing));
  Caller caller{.id = state.capturing ? kGraphs : state.id, .handle = stream};
  if (!state.capturing) caller.shard = state_.shards.Pin(state.id);
  if (caller.shard != nullptr) {
    caller.context = caller.shard->context();
    caller.shard->handle().store(stream, std::memory_order_relaxed);
    return caller;
  }

  CaptureState capture;
  if (state.capturing) {
    TARN_RETURN_IF_ERROR(driver.Check(driver.GetCapture(stream, capture), kDoing));
    if (capture.phase != CaptureState::Phase::kActive) return caller;
  }
  TARN_RETURN_IF_ERROR(
      Admit(driver.StreamContext(stream, caller.context), caller.context).status());
  if (state.capturing) {
    TARN_TRY(entered, state_.graphs.Enter(stream, capture, caller.context));
    caller.capture = std::move(*entered);
    caller.frontier = std::move(capture.frontier);
  } else {
    caller.shard = state_.shards.PinOrAdd(state.id, caller.context);
    caller.shard->handle().store(stream, std::memory_order_relaxed);
  }
  return caller;
}

Result<Context> Callers::Current() {
  Context context;
  return Admit(state_.driver.CurrentContext(context), context);
}

Result<Context> Callers::Primary(DeviceId device) {
  Context context;
  return Admit(state_.driver.PrimaryContext(device, context), context);
}

Status Callers::AdmitActive(DeviceSet devices) {
  for (const DeviceId device : state_.driver.ActiveDevices()) {
    if (device < kHost && (devices & Only(device)).any() && !state_.contexts.AliveOn(device)) {
      TARN_RETURN_IF_ERROR(Primary(device).status());
    }
  }
  return {};
}

Result<Context> Callers::Admit(Code found, const Context& context) {
  TARN_RETURN_IF_ERROR(state_.driver.Check(found, "finding the device"));
  TARN_RETURN_IF_ERROR(CheckDeviceNumber(context.device));
  state_.contexts.Add(context);
  return context;
}

// As in CUDA, a program does not free its blocks after a device reset. Mapped pages survive one,
// so Tarn releases them once the device has no context left.
void Callers::Lose(const Context& context) {
  Observer& observer = state_.observer;
  observer.OnContextLost(context.id);
  const bool device_has_ended = !state_.contexts.AliveOn(context.device);
  if (device_has_ended) tensors_.ForgetForeign(context.device);
  std::vector<Pool*> lost;  // A pool's overflow comes after it, and ends with it.
  for (const auto& pool : state_.pools.Snapshot()) {
    const auto blocks = observer.watching() ? LiveBlocks(state_, *pool) : std::vector<BlockInfo>();
    const bool follows = std::ranges::count(lost, pool->traits().overflow_of) != 0;
    if (!pool->LoseWith(context, device_has_ended || follows)) continue;
    lost.push_back(pool.get());
    for (const BlockInfo& block : blocks) observer.OnFree(observer.StartFree(), block, kNoStream);
    state_.graphs.LoseMemoryOf(pool->caches());
    state_.guards.Forget(pool->traits().id);
  }
}

}  // namespace tarn
