#include "allocator/pool/calls/trims.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "allocator/pool/calls/wait.h"

namespace tarn {

// Freeing a plain allocation waits for the device with no time-out, so it is done only just after
// a fence has shown that the device gets through its work.
Result<Backlog> Trims::Release(Pool& pool, Bytes keep, bool devices_were_idle) {
  const std::optional<Graphs::Permit> permit =
      devices_were_idle ? state_.graphs.TryPermit(pool.users()) : std::nullopt;
  return pool.Release(keep, permit ? Blocking::kAllowed : Blocking::kForbidden);
}

Status Trims::Trim(Pool& pool, Bytes keep) {
  TARN_TRY(backlog, Release(pool, keep, false));
  if (pool.reserved_or_paused() <= keep || !(backlog->in_flight() + backlog->graphs)) return {};
  TARN_TRY(idle, AwaitDevices(pool));
  if (*idle && backlog->graphs) state_.driver.Sleep(kTuning.graph_grace_in_trim);
  state_.graphs.ReleaseGone();
  return Release(pool, keep, *idle).status();
}

Result<bool> Trims::AwaitDevices(Pool& pool) {
  TARN_TRY(recorded, state_.fences.TryFence(pool.users()));
  std::optional<ContextFence>& fence = *recorded;
  if (!fence) return false;
  for (Wait wait(state_, pool, pool.settled());;) {
    if (Result<bool> done = fence->Poll(state_.driver); !done.ok() || *done) return done;
    if (Result<bool> paused = wait.Pause(); !paused.ok() || !*paused) return paused;
  }
}

Status Trims::AwaitGraphs(Pool& pool) {
  const auto in_use = [&] { return state_.graphs.Uses(pool.caches()) || pool.Stats().graphs; };
  if (!in_use()) return {};
  TARN_RETURN_IF_ERROR(AwaitDevices(pool).status());
  for (Wait wait(state_, pool, pool.settled());; state_.graphs.ReleaseGone()) {
    if (!in_use()) return {};
    TARN_TRY(paused, wait.elapsed() < kTuning.graph_grace ? wait.Pause() : Result(false));
    if (!*paused) {
      return {Code::kInvalidValue, "a graph, or an executable of one, still uses the pool"};
    }
  }
}

Status Trims::BoundDeferred(Pool& pool, std::span<const Ticket> tickets, Bytes size) {
  const Bytes bound =
      std::max(kTuning.always_deferred, pool.reserved() / kTuning.deferred_divisor) + size;
  const auto over_bound = [&] {
    return pool.pending().bytes() > bound && std::ranges::any_of(tickets, [&](const Ticket& each) {
             return !each.done() && pool.pending().BytesBehind(*each.timeline) > bound;
           });
  };
  if (!over_bound()) return {};
  Driver& driver = state_.driver;
  for (Wait wait(state_, pool, pool.settled());;) {
    TARN_RETURN_IF_ERROR(driver.Check(pool.pending().Drain(), "waiting for the device"));
    if (!over_bound()) return {};
    TARN_TRY(paused, wait.Pause());
    if (!*paused) return {};
  }
}

// The driver's free waits for the device. Each block leaves the pool first, so that no lock is held
// over that.
Status Trims::ReleaseExcess(Pool& pool) {
  const Bytes keep = pool.MostKept();
  if (pool.reserved() <= keep) return {};
  // This only gathers the free blocks in the settled shard.
  TARN_RETURN_IF_ERROR(pool.Release(keep, Blocking::kForbidden).status());
  while (pool.reserved() > keep) {
    Range block;
    pool.settled().IfCache(pool.traits(), [&](Cache& cache) {
      LargeBlocks free(cache.heap(), kAlignment);
      if (free.blocks().empty()) return;
      block = free.blocks().back()->range();
      std::move(free).Remove({block});
    });
    if (!block.size) break;
    pool.Disown(block.start);
    const Duration start = state_.driver.Now();
    TARN_RETURN_IF_ERROR(
        state_.driver.Check(state_.driver.FreePlain(block.start), "shrinking the pool"));
    pool.account().Book(PoolEvent::Kind::kPagesReleased, pool.settled(), 1,
                        state_.driver.Now() - start);
  }
  return {};
}

Status Trims::ReleaseFenced(Pool& pool) {
  TARN_TRY(backlog, pool.Release(Bytes(), Blocking::kAllowed));
  if (!backlog->fenced) return {};
  Wait wait(state_, pool, pool.settled());
  for (const Ticket& ticket : state_.contexts.Outstanding(pool.users())) {
    while (ticket.timeline->Poll() == Code::kOk && !ticket.done()) {
      TARN_TRY(paused, wait.Pause());
      if (!*paused) return {};
    }
  }
  return pool.Release(Bytes(), Blocking::kAllowed).status();
}

}  // namespace tarn
