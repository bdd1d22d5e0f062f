#include "allocator/pool/streams/exchange.h"

#include <algorithm>

namespace tarn {
namespace {

// The pool is contended when more than one part in this many waits for other streams' work.
constexpr uint64_t kContendedDivisor = 16;
// If the device is the cause, and not a missing fence, that holds for this many collections. The
// first stream to start after a pause would otherwise take all that is settled, and touch much of
// it, just before the others need it.
constexpr unsigned kContendedFor = 16;
// A smaller block is not worth a move.
constexpr Bytes kLeastToGather = MiB(16);

// A cache that holds only a few granules is not worth the map's 32 KiB.
void TrackAgesIfLarge(Cache& cache) {
  constexpr Bytes kGranule = MiB(8);
  if (cache.held() >= kGranule * 8 && !cache.heap().tracks_ages()) cache.heap().TrackAges(kGranule);
}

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

bool Exchange::SparesSettled(const Request& request) const {
  const Bytes size = request.order.span;
  return contended() && size >= kLeastToGather && &request.shard != &settled_ &&
         request.shard.WithCache(tag_, [&](Cache& own) { return own.cached() * 2 > size; });
}

Address Exchange::Take(const Request& request, Bytes reserved) {
  const Bytes size = request.order.span;
  const bool may_take = &request.shard != &settled_ && !SparesSettled(request);
  return request.shard.WithCache(tag_, [&](Cache& own) {
    own.FreeDropped(request.shard.timeline());
    // A stream that joins others fences before it is asked to: it may be gone by then.
    if (own.counters().allocations == 0 && shards_.size() > 1) own.gate().Open();
    own.gate().SetBound(UnfencedBound(reserved));
    if (&request.shard != &settled_ && shards_.size() > 1) TrackAgesIfLarge(own);
    if (may_take && !own.Find(request.order, Heap::Search::kExhaustive)) {
      settled_.IfCache(tag_, [&](Cache& settled) {
        Block* const block = settled.Find(request.order, Heap::Search::kExhaustive);
        if (block == nullptr) return;
        const Bytes share = shards_.are_few() ? kShare : std::min(own.held(), kShare);
        const Bytes taken = size < kShare ? std::clamp(share, size, block->size)
                            : is_frugal() ? size
                                          : block->size;
        own.heap().Add(settled.heap().Remove(block, {block->start, taken}));
      });
    }
    const Address block = own.Allocate(request.order, Heap::Search::kExhaustive);
    if (block) ++own.counters().misses;
    return block;
  });
}

Code Exchange::Collect(const Shard* requester, Effort effort, Bytes reserved) {
  Left left;
  Code code = Code::kOk;
  const auto collect = [&](Shard& shard) {
    if (&shard == requester || &shard == &settled_) return true;
    code = CollectFrom(shard, requester != nullptr, effort, UnfencedBound(reserved), left);
    return code == Code::kOk;
  };
  if (effort == Effort::kBounded) {
    shards_.Look(next_to_collect_, collect);
  } else {
    for (Shard& shard : shards_.all()) {
      if (!collect(shard)) break;
    }
  }
  if (code != Code::kOk) return code;
  const Bytes much = reserved / kContendedDivisor;
  if (requester == nullptr) contended_for_ = 0;
  if (contended()) --contended_for_;
  if (left.unfinished > much) RaiseTo(contended_for_, left.lagging > much ? kContendedFor : 1U);
  return Code::kOk;
}

Code Exchange::CollectFrom(Shard& shard, bool for_request, Effort effort, Bytes bound, Left& left) {
  Timeline& timeline = shard.timeline();
  bool has_spare_blocks = false;
  shard.IfCache(tag_, [&](Cache& cache) {
    cache.FreeFinishedDrops(timeline);
    const bool keeps = effort == Effort::kBounded && cache.KeepsFreeBlocks();
    has_spare_blocks = cache.cached() > cache.dropped() && !keeps;
    if (!for_request) cache.Refit();
    if (for_request) cache.gate().NoteRest(cache.allocated());
    if (for_request && !has_spare_blocks) AskToFence(cache, timeline, effort, bound);
  });
  if (!has_spare_blocks) return Code::kOk;

  if (const Code code = timeline.Poll(); code != Code::kOk) return code;
  std::vector<Extent> extents;
  shard.IfCache(tag_, [&](Cache& cache) {
    extents = cache.heap().RemoveCompleted(cache.Passable(timeline), BlocksFor(effort));
    if (!for_request) return;
    TrackAgesIfLarge(cache);
    const Bytes unfenced = AskToFence(cache, timeline, effort, bound);
    if (timeline.held() || cache.IsKept(timeline)) return;
    left.unfinished += cache.heap().free_bytes();
    left.lagging += cache.heap().free_bytes() - unfenced;
  });
  if (!extents.empty()) settled_.Adopt(tag_, extents, kSettled);
  return Code::kOk;
}

void Exchange::Absorb(Shard& requester, Effort effort) {
  if (&requester != &settled_) PassSettled(settled_, requester, effort);
}

void Exchange::Reclaim(Shard& requester) {
  if (&requester != &settled_) PassSettled(requester, settled_, Effort::kBounded);
}

void Exchange::PassSettled(Shard& from, Shard& to, Effort effort) {
  std::vector<Extent> extents;
  from.IfCache(tag_, [&](Cache& cache) {
    extents = cache.heap().RemoveCompleted(kSettled, BlocksFor(effort));
  });
  if (!extents.empty()) to.Adopt(tag_, extents, kSettled);
}

void Exchange::Confiscate(const Shard& requester, Contexts& contexts, PendingQueue& pending) {
  for (Shard& shard : shards_.all()) {
    if (&shard == &requester || &shard == &settled_ || shard.timeline().held()) continue;
    PendingQueue::Entry entry{.home = &settled_};
    bool was_kept = false;
    shard.IfCache(tag_, [&](Cache& cache) {
      was_kept = cache.IsKept(shard.timeline());
      TakeFreeBlocks(cache, shard.timeline(), entry);
    });
    if (entry.extents.empty()) continue;
    if (was_kept) entry.tickets.push_back(contexts.UnfencedTicket(shard.context()));
    pending.Push(std::move(entry));
  }
}

Census Exchange::Count() const {
  Census census;
  for (Shard& shard : shards_.all()) {
    shard.IfCache(tag_, [&](Cache& cache) {
      census.calls += cache.counters();
      census.allocated += cache.allocated();
      (shard.timeline().held() ? census.graphs : census.cached) += cache.cached();
    });
  }
  return census;
}

Backlog Exchange::FreeOutside(const Shard& excepted) const {
  Backlog backlog;
  for (Shard& shard : shards_.all()) {
    if (&shard == &excepted) continue;
    shard.IfCache(tag_, [&](Cache& cache) {
      const Bytes free = cache.cached();
      const Bytes unfenced =
          cache.dropped() + UnfencedBytes(cache, shard.timeline(), BlocksFor(Effort::kFull));
      backlog += shard.timeline().held() ? Backlog{.graphs = free}
                                         : Backlog{.fenced = free - unfenced, .unfenced = unfenced};
    });
  }
  return backlog;
}

}  // namespace tarn
