#include "allocator/pool/calls/recovery.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "allocator/base/size_text.h"
#include "allocator/pool/calls/wait.h"

namespace tarn {
namespace {

using namespace std::chrono_literals;

// How long streams that were asked for a fence get, before their whole context is fenced.
constexpr Duration kFenceGrace = 1ms;
// The driver tells of a destroyed graph from a thread of its own, a little after its last launch
// has finished. A trim allows less for that than a call that would otherwise fail.
constexpr Duration kGraphGrace = 50ms;
constexpr Duration kGraphGraceInTrim = 2ms;
// How long other streams may go on reusing their free blocks while a request waits.
constexpr Duration kPatience = 100ms;
// Other threads may keep bytes in flight for ever without making room. So a request that is out of
// patience gives up once the device has finished all that was in flight this many times.
constexpr int kMostRounds = 100;
// A wait this long looks like a hang, so it is explained.
constexpr Duration kLongWait = 10s;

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
  bool are_over() const { return count_ >= kMostRounds; }

  Status Poll(Services& services, DeviceSet devices) {
    for (const Ticket& ticket : tickets_) {
      TARN_RETURN_IF_ERROR(
          services.driver.Check(ticket.timeline->Poll(), "waiting for the device"));
      if (!ticket.done()) return {};
    }
    ++count_;
    tickets_ = services.contexts.Outstanding(devices);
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
      FormatSize(request.size), PlaceText(request.device), kLongWait / 1s, FormatSize(coming));
  (void)std::fputs(line.c_str(), stderr);
}

}  // namespace

Result<Address> Recovery::Allocate(Pool& pool, Request request, std::optional<StreamHandle> stream,
                                   FailedRequest& failure) {
  const Bytes span = request.order.span;
  std::optional<Wait> wait;
  IdleWatch devices;
  Rounds rounds;
  bool released_before = false;
  bool explained = false;
  const bool in_capture = request.shard.timeline().held();
  if (has_early_fences_) {
    TARN_TRY(early, PollEarlyFence(pool.device()));
    if (in_capture) devices.Watch(std::move(*early));
  }
  for (;; services_.graphs.Reap()) {
    Shortage shortage;
    Result<Address> block = pool.Serve(request, shortage);
    if (!block.ok() || *block) return block;

    // The requester's own frees may be what other pools, or other waiting threads, lack.
    if (stream && (!wait || request.shard.timeline().fence_due())) {
      request.shard.Fence(pool.tag(), *stream);
    }
    if (!wait) wait.emplace(services_, pool, request.shard);
    TARN_TRY(help, ReleaseIdlePages(pool, span, shortage, devices.TakeIdle()));
    if (help->released && !std::exchange(released_before, true)) continue;

    // What waiting can bring.
    Backlog backlog = shortage.backlog;
    backlog += help->backlog;
    const Duration waited = wait->elapsed();
    const DeviceSet users = pool.users() | help->users;
    const std::optional<Duration> first_idle = devices.first_idle();
    const bool needs_fence = backlog.unfenced || (backlog.graphs && !first_idle);
    const bool can_fence =
        devices.is_fencing() || !needs_fence || services_.graphs.TryPermit(users);
    const bool graphs_may_go =
        (can_fence && !first_idle) || waited < first_idle.value_or(0ms) + kGraphGrace;
    const Bytes certain =
        help->released + backlog.fenced + (can_fence ? backlog.unfenced : Bytes());
    const Bytes coming = certain + (!can_fence && waited < kPatience ? backlog.unfenced : Bytes()) +
                         (graphs_may_go ? backlog.graphs : Bytes());
    const Bytes at_hand = shortage.room.bytes + shortage.own + help->stuck;
    const Bytes most = shortage.room.bytes + shortage.own + shortage.backlog.in_flight() +
                       (graphs_may_go ? shortage.backlog.graphs : Bytes()) + help->elsewhere;
    const bool is_too_little = std::min(at_hand + coming, most) < span && !help->may_bring_more;
    const bool hopeless = !coming || is_too_little || rounds.are_over();
    if (!hopeless && waited >= kLongWait && !std::exchange(explained, true)) {
      ExplainLongWait(failure, coming);
    }
    // A larger class's page is better traded for small ones, if waiting can bring one.
    const bool may_trade = help->released || (certain && !first_idle);
    const bool may_widen =
        ClassOf(span) != SizeClass::kLarge && request.order.fit != Fit::kAnyClass;
    TARN_TRY(paused, hopeless || (may_widen && !may_trade) ? Result(false) : wait->Pause());
    if (!*paused && may_widen) {
      request.order.fit = Fit::kAnyClass;
      continue;
    }
    if (!*paused) {
      failure.usable_idle = shortage.room.usable_idle;
      failure.stopped_by_limit = shortage.room.set_by_limit;
      failure.timed_out = !hopeless && at_hand + certain >= span;
      failure.capture_in_progress = !can_fence;
      return Address();
    }

    // In a capture, what was confiscated would wait for a fence that cannot be made.
    if (waited > kPatience && !(in_capture && devices.is_fencing())) {
      pool.Confiscate(request.shard, services_.contexts);
      TARN_RETURN_IF_ERROR(rounds.Poll(services_, users));
    }
    const bool fenced_may_do =
        backlog.fenced && at_hand + backlog.fenced >= span && waited < kPatience;
    if (!devices.is_fencing() && needs_fence && !fenced_may_do && waited >= kFenceGrace) {
      TARN_TRY(recorded, TryFence(users));
      devices.Watch(std::move(*recorded));
    }
    TARN_RETURN_IF_ERROR(devices.Poll(services_.driver, *wait));
  }
}

Result<Recovery::Help> Recovery::ReleaseIdlePages(Pool& pool, Bytes wanted,
                                                  const Shortage& shortage,
                                                  bool devices_were_idle) {
  Help help;
  for (const auto& other : services_.pools.Snapshot()) {
    // A pool trades its pages for new ones if it cannot move them, or they may be too large.
    const bool is_own = other.get() == &pool;
    const bool can_help = is_own ? !pool.can_move() || ClassOf(wanted) != SizeClass::kLarge
                                 : other->device() == pool.device() && !shortage.room.set_by_limit;
    if (!can_help || help.released >= wanted) continue;
    const Bytes before = other->reserved();
    TARN_TRY(backlog, Release(*other, Excess(before, wanted), devices_were_idle));
    help.released += Excess(before, other->reserved());
    help.backlog += *backlog;
    help.users |= other->users();
    const Backing backing = other->options().backing;
    help.may_bring_more |= (backing == Backing::kWhole || backing == Backing::kSeparate) &&
                           !shortage.room.set_by_limit &&
                           (backlog->in_flight() || other->reserved() < before);
    if (is_own) continue;
    const PoolStats stats = other->Stats();
    help.elsewhere += Excess(before, stats.allocated);
    if (backlog->in_flight() || backlog->graphs) help.stuck += stats.cached;
  }
  return help;
}

// Freeing a plain allocation waits for the device with no time-out, so it is done only just after
// a fence has shown that the device gets through its work.
Result<Backlog> Recovery::Release(Pool& pool, Bytes keep, bool devices_were_idle) {
  const std::optional<Graphs::Permit> permit =
      devices_were_idle ? services_.graphs.TryPermit(pool.users()) : std::nullopt;
  return pool.Release(keep, permit ? Blocking::kAllowed : Blocking::kForbidden);
}

Status Recovery::Trim(Pool& pool, Bytes keep) {
  TARN_TRY(backlog, Release(pool, keep, false));
  if (pool.reserved() <= keep || !(backlog->in_flight() + backlog->graphs)) return {};
  TARN_TRY(idle, AwaitDevices(pool));
  if (*idle && backlog->graphs) services_.driver.Sleep(kGraphGraceInTrim);
  services_.graphs.Reap();
  return Release(pool, keep, *idle).status();
}

Result<bool> Recovery::AwaitDevices(Pool& pool) {
  TARN_TRY(recorded, TryFence(pool.users()));
  std::optional<ContextFence>& fence = *recorded;
  if (!fence) return false;
  for (Wait wait(services_, pool, pool.settled());;) {
    if (Result<bool> done = fence->Poll(services_.driver); !done.ok() || *done) return done;
    if (Result<bool> paused = wait.Pause(); !paused.ok() || !*paused) return paused;
  }
}

Status Recovery::AwaitGraphs(Pool& pool) {
  const auto in_use = [&] { return services_.graphs.Uses(pool) || pool.Stats().graphs; };
  if (!in_use()) return {};
  TARN_RETURN_IF_ERROR(AwaitDevices(pool).status());
  for (Wait wait(services_, pool, pool.settled());; services_.graphs.Reap()) {
    if (!in_use()) return {};
    TARN_TRY(paused, wait.elapsed() < kGraphGrace ? wait.Pause() : Result(false));
    if (!*paused) {
      return {Code::kInvalidValue, "a graph, or an executable of one, still uses the pool"};
    }
  }
}

Result<std::optional<ContextFence>> Recovery::TryFence(DeviceSet devices) {
  const std::optional<Graphs::Permit> permit = services_.graphs.TryPermit(devices);
  if (!permit) return std::optional<ContextFence>();
  TARN_TRY(fence, services_.contexts.Fence(devices));
  return std::optional(std::move(*fence));
}

bool Recovery::AnyStreamKeepsBlocks() {
  bool keeps = false;
  for (const auto& pool : services_.pools.Snapshot()) {
    for (Shard& shard : services_.shards.all()) {
      shard.IfCache(pool->tag(), [&](Cache& cache) {
        keeps |= cache.dropped() || cache.IsKept(shard.timeline());
      });
    }
  }
  return keeps;
}

Status Recovery::FenceDevice(DeviceId device) {
  if (!AnyStreamKeepsBlocks()) return {};
  TARN_TRY(fence, TryFence(Only(device)));
  if (!*fence) return {};
  const Guard guard(mutex_);
  std::vector<ContextFence>& fences = early_fences_[device];
  if (fences.size() > 1) fences.pop_back();
  fences.push_back(std::move(**fence));
  has_early_fences_ = true;
  return {};
}

Result<std::optional<ContextFence>> Recovery::PollEarlyFence(DeviceId device) {
  const Guard guard(mutex_);
  std::vector<ContextFence>& fences = early_fences_[device];
  for (; !fences.empty(); fences.erase(fences.begin())) {
    TARN_TRY(done, fences.front().Poll(services_.driver));
    if (!*done) return std::optional(fences.back());
  }
  early_fences_.erase(device);
  has_early_fences_ = !early_fences_.empty();
  return std::optional<ContextFence>();
}

Status Recovery::BoundDeferred(Pool& pool, std::span<const Ticket> tickets, Bytes size) {
  // A host that runs ahead of the device would otherwise fill it with freed blocks.
  const Bytes bound = std::max(MiB(64), pool.reserved() / 4) + size;
  const auto over_bound = [&] {
    return pool.pending().bytes() > bound && std::ranges::any_of(tickets, [&](const Ticket& each) {
             return !each.done() && pool.pending().BytesBehind(*each.timeline) > bound;
           });
  };
  if (!over_bound()) return {};
  Driver& driver = services_.driver;
  for (Wait wait(services_, pool, pool.settled());;) {
    TARN_RETURN_IF_ERROR(driver.Check(pool.pending().Drain(), "waiting for the device"));
    if (!over_bound()) return {};
    TARN_TRY(paused, wait.Pause());
    if (!*paused) return {};
  }
}

Status Recovery::BoundWholeBlocks(Pool& pool) {
  const Bytes keep = pool.MostKept();
  return pool.reserved() <= keep ? Status() : Release(pool, keep, true).status();
}

Status Recovery::ReleaseFenced(Pool& pool) {
  TARN_TRY(backlog, pool.Release(Bytes(), Blocking::kAllowed));
  if (!backlog->fenced) return {};
  Wait wait(services_, pool, pool.settled());
  for (const Ticket& ticket : services_.contexts.Outstanding(pool.users())) {
    while (ticket.timeline->Poll() == Code::kOk && !ticket.done()) {
      TARN_TRY(paused, wait.Pause());
      if (!*paused) return {};
    }
  }
  return pool.Release(Bytes(), Blocking::kAllowed).status();
}

}  // namespace tarn
