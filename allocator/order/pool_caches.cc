#include "allocator/order/pool_caches.h"

#include <algorithm>
#include <map>
#include <utility>

namespace tarn {
namespace {

Bytes UnfencedBytes(Cache& cache, const Timeline& timeline, size_t most_blocks) {
  const Epoch fenced = cache.SoonPassable(timeline);
  Bytes unfenced;
  cache.heap().ForEachFree(kAlignment, [&](const Block& block) {
    unfenced += block.size - block.TailUpTo(fenced);
    return --most_blocks > 0;
  });
  return unfenced;
}

// Asks a stream to fence its next frees, and at once if much is unfenced. Returns how much is.
Bytes AskToFence(Cache& cache, Timeline& timeline, Effort effort, Bytes bound) {
  const Bytes unfenced = UnfencedBytes(cache, timeline, BlocksFor(effort));
  if (cache.IsKept(timeline)) return unfenced;  // No fence on its own stream would help.
  if (unfenced > (effort == Effort::kFull ? Bytes() : bound)) {
    timeline.RequestFence(timeline.open());
    if (!cache.gate().is_open()) cache.gate().Lengthen();
  }
  cache.gate().SetBound(bound);
  cache.gate().Open();
  return unfenced;
}

// Moves them all to `entry`, with a ticket for the stream's use of them.
void TakeFreeBlocks(Cache& cache, Timeline& timeline, PendingQueue::Entry& entry) {
  Epoch latest = kSettled;
  cache.heap().ForEachFree(kAlignment, [&](const Block& block) {
    latest = std::max(latest, block.epoch);
    return true;
  });
  entry.tickets.push_back(timeline.TicketFor(latest));
  entry.extents = cache.heap().RemoveCompleted(kEveryEpoch, BlocksFor(Effort::kFull));
}

}  // namespace

bool PoolCaches::Prepare(Shard& requester, Bytes reserved) {
  const size_t streams = shards_.size();
  return requester.WithCache(traits_, [&](Cache& own) {
    const bool is_new = own.counters().allocations == 0;
    own.FreeDropped(requester.timeline());
    // A stream that joins others fences before it is asked to: it may be gone by then.
    if (is_new && streams > 1) own.gate().Open();
    if (traits_.always_fences && requester.is_streams()) own.gate().HoldOpen();
    own.gate().SetBound(UnfencedBound(reserved, streams));
    return is_new;
  });
}

Address PoolCaches::Take(Shard& requester, const Request& request) {
  return requester.WithCache(traits_, [&](Cache& own) {
    if (&requester != &settled_ && !own.Find(request, Heap::Search::kExhaustive)) {
      settled_.IfCache(traits_, [&](Cache& settled) {
        Block* const block = settled.Find(request, Heap::Search::kExhaustive);
        if (block == nullptr) return;
        const Bytes taken = BytesToTake(request.span, block->size, FactsFor(own));
        if (taken > std::max(request.span, kTuning.least_taken)) own.CountLargeTake();
        own.heap().Add(settled.heap().Remove(block, {block->start, taken}));
      });
    }
    const Address block = own.Allocate(request, Heap::Search::kExhaustive);
    if (block) ++own.counters().misses;
    return block;
  });
}

Code PoolCaches::Collect(Shard* requester, Effort effort, Bytes reserved) {
  const Bytes bound = UnfencedBound(reserved, shards_.size());
  Uncollected left;
  Code code = Code::kOk;
  const auto collect = [&](Shard& shard) {
    if (&shard == requester || &shard == &settled_) return true;
    code = CollectFrom(shard, requester != nullptr, effort, bound, left);
    return code == Code::kOk;
  };
  if (effort == Effort::kBounded) {
    // The stream that missed last is the likeliest to have bytes to spare.
    Shard* const last = std::exchange(last_requester_, requester);
    if (shards_.are_few() || last == nullptr || collect(*last))
      shards_.Look(next_to_collect_, collect);
  } else {
    for (Shard& shard : shards_.all()) {
      if (!collect(shard)) break;
    }
  }
  if (code != Code::kOk) return code;
  if (requester == nullptr) contended_for_ = 0;
  if (contended()) --contended_for_;
  RaiseTo(contended_for_, ContendedFor(left, reserved));
  return Code::kOk;
}

Code PoolCaches::CollectFrom(Shard& shard, bool for_request, Effort effort, Bytes bound,
                             Uncollected& left) {
  Timeline& timeline = shard.timeline();
  bool has_spare_blocks = false;
  shard.IfCache(traits_, [&](Cache& cache) {
    cache.FreeFinishedDrops(timeline);
    const bool keeps = effort == Effort::kBounded && shards_.are_few() && cache.KeepsFreeBlocks();
    has_spare_blocks = cache.cached() > cache.dropped() && !keeps;
    if (!for_request) cache.Refit();
    if (for_request) cache.gate().NoteRest(cache.allocated() + cache.dropped());
    if (for_request && !has_spare_blocks) AskToFence(cache, timeline, effort, bound);
  });
  if (!has_spare_blocks) return Code::kOk;

  if (const Code code = timeline.Poll(); code != Code::kOk) return code;
  std::vector<Extent> extents;
  shard.IfCache(traits_, [&](Cache& cache) {
    extents = cache.heap().RemoveCompleted(cache.Passable(timeline), BlocksFor(effort));
    if (!for_request) return;
    const Bytes unfenced = AskToFence(cache, timeline, effort, bound);
    if (timeline.held() || cache.IsKept(timeline)) return;
    left.unfinished += cache.heap().free_bytes();
    left.lagging += cache.heap().free_bytes() - unfenced;
  });
  if (!extents.empty()) settled_.Adopt(traits_, extents, kSettled);
  return Code::kOk;
}

void PoolCaches::GiveSettled(Shard& requester, Effort effort) {
  if (&requester != &settled_) PassSettled(settled_, requester, effort);
}

void PoolCaches::ReturnSettled(Shard& requester) {
  if (&requester != &settled_) PassSettled(requester, settled_, Effort::kBounded);
}

void PoolCaches::PassSettled(Shard& from, Shard& to, Effort effort) {
  std::vector<Extent> extents;
  from.IfCache(traits_, [&](Cache& cache) {
    extents = cache.heap().RemoveCompleted(kSettled, BlocksFor(effort));
  });
  if (!extents.empty()) to.Adopt(traits_, extents, kSettled);
}

void PoolCaches::MoveToPending(const Shard& requester, Contexts& contexts, bool with_dropped) {
  for (Shard& shard : shards_.all()) {
    const bool is_settled = shard.timeline().stream() == kNoStream;
    if (&shard == &requester || is_settled || shard.timeline().held()) continue;
    Timeline& whole_context = contexts.TimelineOf(shard.context());
    PendingQueue::Entry free{.home = &settled_};
    PendingQueue::Entry dropped{.home = &settled_};
    // Tickets are made under the lock, so that they are later than every free that they stand for.
    shard.IfCache(traits_, [&](Cache& cache) {
      if (cache.IsKept(shard.timeline())) free.tickets.push_back(whole_context.Close());
      TakeFreeBlocks(cache, shard.timeline(), free);
      if (!with_dropped || !cache.dropped()) return;
      cache.RemoveDrops(kEveryEpoch, dropped.tickets.emplace_back(whole_context.Close()),
                        dropped.extents);
    });
    for (PendingQueue::Entry* const entry : {&free, &dropped}) {
      if (!entry->extents.empty()) pending_.Push(std::move(*entry));
    }
  }
}

void PoolCaches::GiveAwaited(Shard& requester, Shard& giver, Epoch epoch, Awaited awaited) {
  // It closes after the wait was queued, so its fence covers what was awaited.
  const Ticket own = requester.timeline().TicketFor(requester.timeline().open());
  std::vector<Extent> extents;
  giver.IfCache(traits_, [&](Cache& cache) {
    if (awaited == Awaited::kOneStream && cache.IsKept(giver.timeline())) return;
    extents = cache.heap().RemoveCompleted(epoch, BlocksFor(Effort::kFull));
    if (awaited == Awaited::kEveryStream) cache.RemoveDrops(epoch, own, extents);
  });
  requester.Adopt(traits_, extents, own.epoch);
}

std::vector<PinnedShard> PoolCaches::Givers(const Shard& requester) const {
  std::multimap<uint64_t, PinnedShard> by_age;
  for (Shard& shard : shards_.all()) {
    if (&shard == &requester || shard.context() != requester.context()) continue;
    if (PinnedShard giver = shard.PinIfStreamHasFreeBytes(traits_)) {
      by_age.emplace(shard.timeline().fence_number(), std::move(giver));
    }
  }
  std::vector<PinnedShard> givers;
  givers.reserve(by_age.size());
  for (auto& [number, giver] : by_age) givers.push_back(std::move(giver));
  return givers;
}

Backlog PoolCaches::BacklogIn(Shard& shard) const {
  Backlog backlog;
  shard.IfCache(traits_, [&](Cache& cache) {
    const Bytes free = cache.cached();
    const Bytes unfenced =
        cache.dropped() + UnfencedBytes(cache, shard.timeline(), BlocksFor(Effort::kFull));
    backlog = shard.timeline().held() ? Backlog{.graphs = free}
                                      : Backlog{.fenced = free - unfenced, .unfenced = unfenced};
  });
  return backlog;
}

CacheTotals PoolCaches::Count() const {
  CacheTotals totals{.graphs = Bytes(parked_)};
  for (Shard& shard : shards_.all()) {
    shard.IfCache(traits_, [&](Cache& cache) {
      totals.calls += cache.counters();
      totals.allocated += cache.allocated();
      (shard.timeline().held() ? totals.graphs : totals.cached) += cache.cached();
    });
  }
  return totals;
}

std::vector<Extent> PoolCaches::ListLive() const {
  std::vector<Extent> extents;
  for (Shard& shard : shards_.all()) {
    shard.IfCache(traits_, [&](Cache& cache) { cache.ListHomes(extents); });
  }
  return extents;
}

std::optional<Range> PoolCaches::AnyExported() const {
  std::optional<Range> block;
  for (Shard& shard : shards_.all()) {
    if (!block) shard.IfCache(traits_, [&](Cache& cache) { block = cache.AnyExported(); });
  }
  return block;
}

Backlog PoolCaches::BacklogOf(const Shard& excepted, Bytes pending_before) {
  // The queue first: what leaves it meanwhile is then counted twice, not missed.
  Backlog backlog = pending_.Survey();
  // Another thread may have delivered some to the requester since its search.
  backlog.fenced += Excess(pending_before, backlog.in_flight() + backlog.graphs);
  backlog.graphs += Bytes(parked_);
  for (Shard& shard : shards_.all()) {
    if (&shard != &excepted) backlog += BacklogIn(shard);
  }
  return backlog;
}

}  // namespace tarn
