#include "allocator/pool/misses.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <ranges>
#include <utility>

namespace tarn {

void Misses::StartEmpty(Pages& pages) {
  pages_ = &pages;
  moves_ = TokenBucket(kTuning.most_move_credit);
  moves_.Spend(kTuning.most_move_credit);
  pages_created_ = 0;
  demand_ = Bytes();
  frontiers_.clear();
}

// 1. Memory that is settled already.
Result<Address> Misses::ServeFromSettled(Shard& shard, const Request& request, Effort effort) {
  TARN_RETURN_IF_ERROR(driver_.Check(caches_.pending().Drain(), kPolling));
  const bool is_new = caches_.Prepare(shard, account_.reserved());
  // Of many streams, each new one empties some old ones' shards, which later ones can take over.
  const bool collects_first = is_new && !caches_.shards().are_few();
  if (collects_first || options_.backing == Backing::kSeparate || Gathers(shard, request, effort)) {
    return Address();
  }
  return caches_.Take(shard, request);
}

Result<Address> Misses::Serve(const Requester& requester, Request request, Effort effort,
                              Shortage& shortage) {
  Shard& shard = requester.shard;
  const auto own = [&](auto ask) { return shard.WithCache(traits_, ask); };
  const bool reuses = options_.backing != Backing::kSeparate;
  const bool are_few = caches_.shards().are_few();
  const Bytes pending_before = caches_.pending().bytes();
  own([&](Cache& cache) { cache.FreeDropped(shard.timeline()); });  // Some may just have arrived.

  // 2. What other streams have finished with: as little as will do, if the stream is to be frugal.
  CountDemand(request.span);
  TARN_RETURN_IF_ERROR(
      driver_.Check(caches_.Collect(&shard, effort, pages_->reserved()), kPolling));
  const bool is_frugal = own([&](Cache& cache) { return IsFrugal(caches_.FactsFor(cache)); });
  if (Gathers(shard, request, effort)) {
    Result<Address> block = Gather(requester, request);
    if (!block.ok() || *block) return block;
  } else if (reuses && is_frugal && (!are_few || !caches_.contended())) {
    if (const Address block = caches_.Take(shard, request)) return block;
  }

  // 3. All of it, merged with the stream's own, and then a view or new pages. Among many streams
  // that pays only where pages may move. Before a failure it is always taken, so that what is left
  // outside is only what waiting can bring.
  if (!is_frugal) own(std::mem_fn(&Cache::CountLargeTake));
  const bool merges = are_few || IsWorthMoving(request.span, pages_->reserved(), effort);
  if ((reuses && merges) || effort == Effort::kFull) caches_.GiveSettled(shard, effort);
  if (effort == Effort::kFull) request.fit = std::max(request.fit, Fit::kAnySize);
  TARN_TRY(block, Supply(requester, request, effort, shortage));
  if (*block && is_frugal) caches_.ReturnSettled(shard);
  if (!*block && effort == Effort::kFull) {
    shortage.backlog = caches_.BacklogOf(shard, pending_before);
    shortage.own = own(std::mem_fn(&Cache::cached));
  }
  return block;
}

bool Misses::Gathers(Shard& shard, const Request& request, Effort effort) {
  return caches_.contended() && options_.backing == Backing::kMapped &&
         effort == Effort::kBounded && &shard != &caches_.settled() &&
         IsWorthGathering(request.span, shard.WithCache(traits_, std::mem_fn(&Cache::cached)));
}

// Makes the block of the stream's own free bytes and a few settled ones, or returns null.
Result<Address> Misses::Gather(const Requester& requester, const Request& request) {
  constexpr Effort kEffort = Effort::kBounded;
  Shard& shard = requester.shard;
  if (const Address block = TakeFromOwn(shard, request)) return block;
  TARN_TRY(facts, Facts(requester, request, kEffort));
  std::optional<Move> move;
  shard.WithCache(traits_, [&](Cache& own) {
    caches_.settled().WithCache(traits_, [&](Cache& settled) {
      GatherPlan plan = PlanGather(request, *facts, pages_->table(), own.heap(), settled.heap());
      for (const Extent& extent :
           LargeBlocks(settled.heap(), facts->granularity).Remove(std::move(plan.from_settled))) {
        own.heap().Add(extent);
      }
      if (!plan.moves || !facts->may_move) return;
      move =
          PlanMove(pages_->table(), MovableBlocks(own.heap(), request, kEffort, facts->granularity),
                   request.span);
    });
  });
  const Address block = TakeFromOwn(shard, request);
  if (block || !move || move->shortfall) return block;
  Status added = AddView(shard, *move);
  if (!added.ok() && added.code() != Code::kOutOfMemory) return added;
  moves_.Spend(move->pages);
  return TakeFromOwn(shard, request);
}

// Each round serves the request from the stream's free blocks, or else adds a view or pages. The
// shard is unlocked for that, so other threads on its stream may use what was added.
Result<Address> Misses::Supply(const Requester& requester, const Request& request, Effort effort,
                               Shortage& shortage) {
  Shard& shard = requester.shard;
  const bool is_alone = options_.backing == Backing::kSeparate || traits_.never_splits;
  bool may_move = true;
  Effort breadth = Effort::kBounded;  // Until the largest free blocks have proved too few.
  for (bool driver_refused = false;;) {
    if (options_.backing != Backing::kSeparate) {
      if (const Address block = TakeFromOwn(shard, request, effort, breadth)) return block;
    }

    TARN_TRY(facts, Facts(requester, request, effort));
    facts->may_move &= may_move;
    facts->breadth = breadth;
    if (driver_refused) {
      facts->room = Bytes();
    } else {
      shortage.room = facts->room;
      shortage.is_at_limit = Excess(facts->limit, facts->reserved) <= facts->available;
    }
    if (effort == Effort::kFull) pages_->store().UntiePages();
    const SupplyPlan plan = shard.WithCache(traits_, [&](Cache& own) {
      facts->held = own.held();
      return PlanSupply(request, *facts, pages_->table(), own.heap());
    });

    if (plan.move) {
      Status added = AddView(shard, *plan.move);
      may_move = added.code() != Code::kOutOfMemory;
      if (may_move && !added.ok()) return added;
      moves_.Spend(plan.price);
      continue;
    }
    shortage.usable_own = Excess(request.span, plan.growth.size);
    if (plan.growth.size > facts->room) {
      if (std::exchange(breadth, effort) == effort) return Address();
      continue;
    }
    TARN_TRY(extent, Grow(requester, request, plan.growth));
    const Bytes grown = extent->range.size;
    if (grown && is_alone) {
      return shard.WithCache(traits_, [&](Cache& own) {
        ++own.counters().misses;
        return own.AllocateRegion(request, *extent);
      });
    }
    if (grown) shard.Adopt(traits_, {&*extent, 1}, kSettled);
    // The driver rounds requests up and keeps some memory for itself, so it may refuse what seemed
    // to fit. Most of that room is still there, and counts towards what a wait has to bring.
    driver_refused = grown < plan.growth.size;
    shortage.room = Excess(shortage.room, grown);
    if (driver_refused) shortage.is_at_limit = false;
  }
}

Address Misses::TakeFromOwn(Shard& shard, const Request& request, Effort effort, Effort breadth) {
  Views* const views = pages_->views();
  return shard.WithCache(traits_, [&](Cache& own) {
    for (const Extent& frontier : std::views::values(frontiers_)) {
      own.heap().SetFrontier(frontier.region, frontier.range.end());
    }
    Address block = own.Allocate(request, Heap::Search::kExhaustive);
    if (!block && views != nullptr && !views->empty() &&
        IsWorthMoving(request.span, pages_->reserved(), effort)) {
      LargeBlocks free = MovableBlocks(own.heap(), request, breadth, pages_->granularity());
      if (std::optional<Views::Match> match = views->Occupy(free, request.span)) {
        block = own.AllocateInView(request, match->view->start(), *match->view,
                                   std::move(free).Remove(std::move(match->pieces)));
      }
    }
    if (block) ++own.counters().misses;
    return block;
  });
}

Result<SupplyFacts> Misses::Facts(const Requester& requester, const Request& request,
                                  Effort effort) {
  SupplyFacts facts{.effort = effort,
                    .reserved = pages_->reserved(),
                    .demand = demand_,
                    .limit = account_.limit(),
                    .granularity = pages_->granularity(),
                    .growth_alone = pages_->store().GrowthFor(request.span)};
  if (traits_.device == kHost) {
    facts.growth_ahead = pages_->store().GrowthFor(Bytes(std::bit_ceil(request.span.count())));
  }
  // A failure rests on a fresh figure, whose reading also shows a sticky error for what it is. So
  // does headroom, which the driver would not enforce.
  const bool needs_fresh = effort == Effort::kFull || options_.headroom;
  TARN_TRY(available, pages_->Available(requester.context,
                                        needs_fresh ? Bytes::Max() : facts.growth_alone * 4));
  facts.available = Excess(*available, options_.headroom);
  facts.room =
      RoundDown(std::min(Excess(facts.limit, facts.reserved), facts.available), facts.granularity);
  facts.may_move =
      pages_->views() != nullptr && IsWorthMoving(request.span, facts.reserved, effort);
  if (facts.may_move && pages_->views()->MakeRoom()) facts.move_credit = MoveCredit();
  return facts;
}

Status Misses::AddView(Shard& shard, const Move& move) {
  const Duration start = driver_.Now();
  TARN_RETURN_IF_ERROR(pages_->views()->Add(move));
  account_.Book(PoolEvent::Kind::kPagesMoved, shard, move.pages, driver_.Now() - start);
  return {};
}

Result<Extent> Misses::Grow(const Requester& requester, const Request& request,
                            const GrowthPlan& plan) {
  const Duration start = driver_.Now();
  const bool is_padded = request.span > RoundUp(request.size, kAlignment) || traits_.never_splits;
  TARN_TRY(extent, pages_->Grow(plan, is_padded ? request.span : request.size, requester.context));
  if (!extent->range.size) return extent;
  const std::vector<Page> pages = pages_->table().Overlapping(extent->range);
  pages_created_ += std::ranges::count(pages, false, &Page::is_tied);
  if (!pages_->store().release_waits()) frontiers_[plan.size_class] = *extent;
  account_.SetReserved(pages_->reserved());
  account_.Book(PoolEvent::Kind::kPagesCreated, requester.shard, pages.size(),
                driver_.Now() - start);
  return extent;
}

// A count visits every stream, so many streams share one among many misses.
void Misses::CountDemand(Bytes span) {
  const ShardTable& shards = caches_.shards();
  if (!shards.are_few() && ++misses_since_count_ < shards.size()) return;
  misses_since_count_ = 0;
  const CacheTotals totals = caches_.Count();
  allocations_ = totals.calls.allocations;
  demand_ = std::max(std::min(demand_, pages_->reserved()), totals.allocated + span);
  if (!traits_.counts_live) RaiseTo(traits_.peak_live, totals.calls.live.count());
}

void Misses::NoteReleased(uint64_t pages) {
  (void)MoveCredit();
  moves_.Spend(MoveIncome(pages, 0));
}

}  // namespace tarn
