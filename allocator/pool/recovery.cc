#include "allocator/pool/recovery.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/base/size_text.h"
#include "allocator/pool/wait.h"

namespace tarn {
namespace {

using namespace std::chrono_literals;

// How long streams that were asked for a fence get, before their whole context is fenced.
constexpr Duration kGrace = 1ms;
// How long other streams may go on reusing their free blocks while a request waits.
constexpr Duration kPatience = 100ms;

std::string Describe(const Shortage& shortage, const Pool& pool, bool timed_out) {
  std::string reason =
      shortage.room.set_by_limit
          ? fmt::format("the pool's limit is {}", FormatSize(pool.options().limit))
          : fmt::format("the device has {} free", FormatSize(shortage.room.device_free));
  if (timed_out) reason += ", and the work that still uses freed blocks outlasted the timeout";
  return reason;
}

}  // namespace

Status OutOfMemory(Pool& pool, Bytes size, std::string_view reason) {
  pool.CountFailure();
  const PoolStats stats = pool.Stats();
  return {Code::kOutOfMemory,
          fmt::format("out of memory on device {} for {}: {}. The pool holds {}: {} live, "
                      "{} pending and {} cached",
                      static_cast<int>(pool.device()), FormatSize(size), reason,
                      FormatSize(stats.reserved), FormatSize(stats.allocated),
                      FormatSize(stats.pending), FormatSize(stats.cached))};
}

Result<Address> Recovery::Allocate(Pool& pool, const Request& request,
                                   std::optional<StreamHandle> stream) {
  std::optional<Wait> wait;
  std::optional<ContextFence> fence;
  bool released_before = false;
  for (;;) {
    Shortage shortage;
    Result<Address> block = pool.Serve(request, shortage);
    if (!block.ok() || *block) return block;

    // The requester's own frees may be what other pools, or other waiting threads, lack.
    if (stream && (!wait || request.shard.timeline().fence_due())) {
      request.shard.Fence(pool.tag(), *stream);
    }
    if (!wait) wait.emplace(driver_, pool);
    TARN_TRY(help, ReleaseIdlePages(pool, request, shortage));
    const bool released = static_cast<bool>(help->released);
    if (released && !std::exchange(released_before, true)) continue;

    Backlog backlog = shortage.backlog;
    backlog += help->backlog;
    const Bytes at_hand = shortage.room.bytes + shortage.own + help->stuck + help->released;
    const bool hopeless =
        (!backlog.total() && !released) || at_hand + backlog.total() < request.rounded();
    if (hopeless || !wait->Pause()) {
      return OutOfMemory(pool, request.size, Describe(shortage, pool, !hopeless));
    }

    const Duration waited = wait->elapsed();
    if (waited > kPatience) pool.Confiscate(request.shard);
    const bool fenced_may_do =
        backlog.fenced && at_hand + backlog.fenced >= request.rounded() && waited < kPatience;
    if (!fence && backlog.unfenced && !fenced_may_do && waited >= kGrace) {
      TARN_TRY(recorded, contexts_.Fence(pool.users() | help->users));
      fence = std::move(*recorded);
    }
    if (fence) {
      TARN_TRY(done, fence->Poll(driver_));
      if (*done) fence.reset();
    }
  }
}

Result<Recovery::Help> Recovery::ReleaseIdlePages(Pool& pool, const Request& request,
                                                  const Shortage& shortage) {
  Help help;
  for (const auto& other : pools_.Snapshot()) {
    // A pool that cannot move its scattered pages trades them for new ones.
    const bool is_own = other.get() == &pool;
    const bool can_help = is_own ? pool.options().moves == MovePolicy::kOff
                                 : other->device() == pool.device() && !shortage.room.set_by_limit;
    if (!can_help || help.released >= request.rounded()) continue;
    const Bytes before = other->reserved();
    TARN_TRY(backlog, other->Release(Excess(before, request.rounded())));
    help.released += Excess(before, other->reserved());
    help.backlog += *backlog;
    help.users |= other->users();
    if (!is_own && backlog->total()) help.stuck += other->Stats().cached;
  }
  return help;
}

Status Recovery::Trim(Pool& pool, Bytes keep) {
  TARN_TRY(backlog, pool.Release(keep));
  if (pool.reserved() <= keep || !backlog->total()) return {};
  TARN_TRY(fence, contexts_.Fence(pool.users()));
  for (Wait wait(driver_, pool);;) {
    TARN_TRY(done, fence->Poll(driver_));
    if (*done || !wait.Pause()) break;
  }
  return pool.Release(keep).status();
}

Status Recovery::BoundDeferred(Pool& pool, std::span<const Ticket> tickets, Bytes size) {
  // A host that runs ahead of the device would otherwise fill it with freed blocks.
  const Bytes bound = std::max(MiB(64), pool.reserved() / 4) + size;
  const auto over_bound = [&] {
    return pool.pending().bytes() > bound && std::ranges::any_of(tickets, [&](const Ticket& each) {
             return pool.pending().BytesBehind(*each.timeline) > bound;
           });
  };
  if (!over_bound()) return {};
  for (Wait wait(driver_, pool);;) {
    TARN_RETURN_IF_ERROR(driver_.Check(pool.pending().Drain(), "waiting for the device"));
    if (!over_bound() || !wait.Pause()) return {};
  }
}

}  // namespace tarn
