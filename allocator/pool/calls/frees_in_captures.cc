// The methods of Frees for a block that is freed while its stream is capturing.
#include <algorithm>
#include <utility>

#include "allocator/pool/calls/free_steps.h"
#include "allocator/pool/calls/frees.h"

namespace tarn {

void Frees::FinishInCapture(const Caller& caller, Taken taken) {
  if (TryPark(caller, taken)) return;
  AimAtSharedArena(taken);
  for (const Use& use : taken.block.uses) AddUseTickets(taken, use);
  // An invalidated capture does not say which it is, and makes no graph.
  const bool is_from_here = std::ranges::any_of(
      caller.capture ? std::vector{caller.capture}
                     : state_.graphs.InProgress(taken.block.pool->users()),
      [&](const auto& capture) { return capture->HasOrigin(taken.block.info.start); });
  // Work from before the capture may still use an older block, on any stream that has joined it.
  // Those can be neither fenced nor identified now.
  if (!is_from_here)
    Append(taken.tickets, state_.contexts.UnfencedTickets(taken.block.pool->users()));
  if (caller.capture) taken.tickets.push_back(caller.capture->hold()->ticket());
  Shard& settled = taken.block.pool->settled();
  Deliver(std::move(taken), settled, kSettled);
}

bool Frees::TryPark(const Caller& caller, Taken& taken) {
  if (!caller.capture || !ReusesInGraphs(*taken.block.pool)) return false;
  Capture& capture = *caller.capture;
  std::vector<NodeHandle> frontier = caller.frontier;
  if (taken.block.view != nullptr) {
    // As Allocations::SeparateFromAliases. The barrier follows only this stream's uses.
    const Address start = taken.block.info.start;
    CaptureState state;
    if (!taken.block.uses.empty() || !capture.HasOrigin(start) ||
        state_.driver.QueueBarrier(caller.handle) != Code::kOk ||
        state_.driver.GetCapture(caller.handle, state) != Code::kOk ||
        state.phase != CaptureState::Phase::kActive) {
      return false;
    }
    frontier = std::move(state.frontier);
  }
  return TryParkAfter(capture, std::move(frontier), std::nullopt, taken);
}

// Only a declared stream is known to exist still, so that its place in the capture can be asked
// for.
bool Frees::TryParkForOwner(Taken& taken) {
  if (taken.block.uses.empty() || !ReusesInGraphs(*taken.block.pool)) return false;
  for (const auto& capture : state_.graphs.InProgress(taken.block.pool->users())) {
    const std::optional<CapturingStream> owner = capture->OriginStream(taken.block.info.start);
    if (!owner) continue;
    const bool is_declared = std::ranges::any_of(taken.block.uses, [&](const Use& use) {
      return use.handle && CapturingStream::Of(*use.handle, use.declarer.thread) == *owner;
    });
    if (!is_declared) return false;
    // The stream may be another thread's, so the barrier is left to the allocations that follow.
    if (taken.block.view != nullptr) capture->has_parked_bare_view() = true;
    return TryParkAfter(*capture, {}, owner, taken);
  }
  return false;
}

// A block is reused in a capture only if all its uses are nodes of that capture.
bool Frees::TryParkAfter(Capture& capture, std::vector<NodeHandle> frontier,
                         std::optional<CapturingStream> keeper, Taken& taken) {
  for (const Use& use : taken.block.uses) {
    CaptureState state;
    const bool is_anothers = use.handle == kPerThreadStream &&
                             (!keeper || use.declarer.thread != std::this_thread::get_id());
    if (use.graph != capture.hold()->ticket().timeline || use.handle <= kLegacyStream ||
        is_anothers || state_.driver.GetCapture(*use.handle, state) != Code::kOk ||
        state.phase != CaptureState::Phase::kActive || state.id != capture.id()) {
      return false;
    }
    frontier.insert(frontier.end(), state.frontier.begin(), state.frontier.end());
  }
  Result<Point> after = capture.PointAfter(state_.driver, frontier);
  if (!after.ok()) return false;
  const std::optional<Capture::Origin> origin = capture.TakeOrigin(taken.block.info.start);
  if (!origin) return false;
  after->clock.Join(origin->clock);
  after->stream = keeper;
  if (taken.block.view != nullptr) taken.block.view->Vacate(origin->arena->ticket());
  origin->arena->Park(std::move(taken.block.extents), std::move(*after));
  return true;
}

}  // namespace tarn
