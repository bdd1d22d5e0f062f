#include "allocator/pool/calls/shortages.h"

#include <fmt/format.h>

#include <cstdio>
#include <optional>
#include <utility>
#include <vector>

#include "allocator/base/size_text.h"
#include "allocator/pool/calls/device_waits.h"
#include "allocator/pool/calls/wait.h"

namespace tarn {
namespace {

// The context-wide fences of one shortage, of which one at most is outstanding.
class IdleWatch {
 public:
  bool is_fencing() const { return fence_.has_value(); }
  // How long the shortage had waited when a fence was first seen to be complete.
  std::optional<Duration> first_idle() const { return first_idle_; }
  // Whether one has completed since the last call.
  bool TakeIdle() { return std::exchange(just_idle_, false); }

  void Watch(std::optional<ContextFence> fence) { fence_ = std::move(fence); }
  Status Poll(Driver& driver, const Wait& wait) {
    if (!fence_) return {};
    TARN_TRY(done, fence_->Poll(driver));
    if (!*done) return {};
    fence_.reset();
    just_idle_ = true;
    if (!first_idle_) first_idle_ = wait.elapsed();
    return {};
  }

 private:
  std::optional<ContextFence> fence_;
  std::optional<Duration> first_idle_;
  bool just_idle_ = false;
};

// Counts how often the device has caught up with every fence.
class Rounds {
 public:
  int count() const { return count_; }

  Status Poll(SharedState& shared, DeviceSet devices) {
    for (const Ticket& ticket : tickets_) {
      TARN_RETURN_IF_ERROR(shared.driver.Check(ticket.timeline->Poll(), "waiting for the device"));
      if (!ticket.done()) return {};
    }
    ++count_;
    tickets_ = shared.contexts.Outstanding(devices);
    return {};
  }

 private:
  std::vector<Ticket> tickets_;
  int count_ = 0;
};

void ExplainLongWait(const FailedRequest& request, Bytes coming) {
  const std::string line = fmt::format(
      "tarn: a request for {} on {} has waited {} s, and goes on waiting, for queued work that "
      "still uses {} of freed memory\n",
      FormatSize(request.size), PlaceText(request.device), kTuning.long_wait.count(),
      FormatSize(coming));
  (void)std::fputs(line.c_str(), stderr);
}

}  // namespace

// Each round searches the pool, releases other pools' idle pages, and then does as the policy says.
Result<Address> Shortages::Serve(Pool& pool, const Requester& requester, Request request,
                                 FailedRequest& failure) {
  using enum ShortagePlan::Step;
  Shard& shard = requester.shard;
  Wait wait(state_, pool, shard);
  IdleWatch devices;
  Rounds rounds;
  bool may_wait_on_device = requester.stream && pool.waits_on_device();
  bool has_fenced = false;
  bool has_released = false;
  bool has_explained = false;
  ShortageFacts facts{.timeout = pool.options().timeout,
                      .in_capture = shard.timeline().held(),
                      .is_overflowing = pool.overflow() != nullptr && pool.overflow()->reserved()};
  if (facts.in_capture) {
    TARN_TRY(early, state_.fences.PollEarly(pool.device()));
    devices.Watch(std::move(*early));
  }
  for (;; state_.graphs.ReleaseGone()) {
    Result<Address> block = pool.Serve(requester, request, Effort::kFull, facts.shortage);
    if (block.ok() && *block && wait.has_paused()) pool.CountHostWait();
    if (!block.ok() || *block) return block;

    if (std::exchange(may_wait_on_device, false)) {
      TARN_RETURN_IF_ERROR(WaitOnDevice(state_, pool, requester, request, facts.shortage));
      continue;
    }

    // The requester's own frees may be what other pools, or other waiting threads, lack.
    if (requester.stream && (!std::exchange(has_fenced, true) || shard.timeline().fence_due())) {
      shard.Fence(pool.traits(), *requester.stream);
    }
    DeviceSet users = pool.users();
    TARN_TRY(releases,
             ReleaseIdlePages(pool, request.span, facts.shortage, devices.TakeIdle(), users));
    if (releases->released && !std::exchange(has_released, true)) continue;

    facts.releases = *releases;
    facts.waited = wait.elapsed();
    facts.first_idle = devices.first_idle();
    facts.is_fencing = devices.is_fencing();
    facts.can_fence = facts.is_fencing || !facts.needs_fence() || state_.graphs.TryPermit(users);
    facts.rounds = rounds.count();
    const ShortagePlan plan = PlanShortage(request, facts);

    if (plan.step == kTryAnyClass) {
      request.fit = Fit::kAnyClass;
      continue;
    }
    if (plan.step != kWait) {
      failure.usable_idle = facts.shortage.usable_own;
      failure.stopped_by_limit = facts.shortage.is_at_limit;
      failure.timed_out = plan.step == kTimeOut;
      failure.capture_in_progress = !facts.can_fence;
      return Address();
    }
    if (facts.waited >= kTuning.long_wait && !std::exchange(has_explained, true)) {
      ExplainLongWait(failure, plan.coming);
    }
    TARN_RETURN_IF_ERROR(wait.Pause().status());
    if (plan.stops_reuse) {
      pool.PassBytes([&](PoolCaches& caches) {
        caches.MoveToPending(shard, state_.contexts, facts.can_fence);
      });
      TARN_RETURN_IF_ERROR(rounds.Poll(state_, users));
    }
    if (plan.fences_contexts) {
      TARN_TRY(recorded, state_.fences.TryFence(users));
      devices.Watch(std::move(*recorded));
    }
    TARN_RETURN_IF_ERROR(devices.Poll(state_.driver, wait));
  }
}

Result<Releases> Shortages::ReleaseIdlePages(Pool& pool, Bytes wanted, const Shortage& shortage,
                                             bool devices_were_idle, DeviceSet& users) {
  Releases releases;
  for (const auto& other : state_.pools.Snapshot()) {
    // A pool trades its pages for new ones if it cannot move them, or they may be too large.
    const bool is_own = other.get() == &pool;
    const bool can_help = is_own ? !pool.can_move() || ClassOf(wanted) != SizeClass::kLarge
                                 : other->location() == pool.location() && !shortage.is_at_limit;
    if (!can_help || other->account().paused() || releases.released >= wanted) continue;
    const Bytes before = other->reserved();
    TARN_TRY(backlog, trims_.Release(*other, Excess(before, wanted), devices_were_idle));
    releases.released += Excess(before, other->reserved());
    releases.backlog += *backlog;
    users |= other->users();
    const Backing backing = other->options().backing;
    releases.may_bring_more |= (backing == Backing::kWhole || backing == Backing::kSeparate) &&
                               !shortage.is_at_limit &&
                               (backlog->in_flight() || other->reserved() < before);
    if (is_own) continue;
    const PoolStats stats = other->Stats();
    releases.free_elsewhere += Excess(before, stats.allocated);
    if (backlog->in_flight() || backlog->graphs) releases.stuck += stats.cached;
  }
  return releases;
}

}  // namespace tarn
