#include "allocator/pool/pool.h"

#include <algorithm>
#include <ranges>

#include "allocator/heap/large_blocks.h"
#include "allocator/heap/placement.h"

namespace tarn {
namespace {

// The pool grows freely to 2% above its demand, and past that tries to move pages.
constexpr uint64_t kSlackDivisor = 50;

// Mapping a page again costs about 35 microseconds. While there is room, moves are held to a few
// for each page created, and then to one for every 1,000 allocations.
constexpr uint64_t kAllocationsPerMove = 1000;
constexpr uint64_t kMovesPerPage = 8;
constexpr uint64_t kMovesSaved = 4096;

}  // namespace

Pool::Pool(Driver& driver, ShardTable& shards, DeviceId device, const DeviceInfo& info,
           const Options& options, Role role)
    : driver_(driver),
      shards_(shards),
      options_(options),
      tag_{.pool = this,
           .device = device,
           .is_default = role == Role::kDefault,
           .counts_live = options.peak == PeakPolicy::kExact},
      pending_(tag_),
      exchange_(shards, tag_),
      store_(driver, device, info, options.limit),
      views_(store_),
      moves_(kMovesSaved) {
  moves_.Spend(kMovesSaved);
  AddUser(device);
}

Pool::~Pool() { shards_.RemoveCaches(tag_); }

Result<Address> Pool::Serve(const Request& request, Shortage& shortage) {
  constexpr std::string_view kPolling = "checking for finished work";
  TARN_RETURN_IF_ERROR(driver_.Check(pending_.Drain(), kPolling));
  if (const Address block = exchange_.Take(request, reserved())) return block;

  const Guard guard(mutex_);
  census_ = exchange_.Count();
  demand_ = std::max(demand_, census_.allocated + request.rounded());
  RaiseTo(tag_.peak_live, census_.calls.live.count());
  // Streams that keep taking small blocks from each other are better off with one each.
  const bool small = request.size <= std::max(MiB(16), reserved() / 64);
  const bool collect =
      request.shard.WithCache(tag_, [&](Cache& own) { return !small || own.MayCollect(); });

  for (const Effort effort : {Effort::kBounded, Effort::kFull}) {
    if (collect || effort == Effort::kFull) {
      TARN_RETURN_IF_ERROR(
          driver_.Check(exchange_.Collect(&request.shard, effort, reserved()), kPolling));
      // A large request goes on to choose among all free blocks, as a lone stream's would.
      if (request.size < Exchange::kShare) {
        if (const Address block = exchange_.Take(request, reserved())) return block;
      }
    }
    exchange_.Absorb(request.shard, effort);
    Result<Address> block = Place(request, effort, shortage);
    if (!block.ok() || *block) return block;
  }
  demand_ = std::min(demand_, reserved());
  // The queue first: what leaves it meanwhile is then counted twice, not missed.
  shortage.backlog = pending_.Survey();
  shortage.backlog += exchange_.FreeOutside(request.shard);
  request.shard.IfCache(tag_, [&](Cache& own) { shortage.own = own.heap().free_bytes(); });
  return Address();
}

// Each round serves the request, or takes one step towards that. The shard is unlocked during the
// step, so other threads on its stream may use what the step provided.
Result<Address> Pool::Place(const Request& request, Effort effort, Shortage& shortage) {
  bool device_refused = false;
  bool may_move = options_.moves == MovePolicy::kOn;
  for (;;) {
    if (const Address block = TakeFromOwn(request)) return block;
    TARN_TRY(room, store_.RoomFor(request.rounded(), request.context));
    shortage.room = *room;
    if (device_refused) shortage.room = {Bytes(), room->device_free, false};
    const Bytes space = shortage.room.bytes;
    const Bytes page_size =
        PageSizeFor(request.rounded(), reserved(), reserved() + space, store_.granularity());

    Plans plans = Plan(request, may_move, space);
    if (plans.needed > space && effort == Effort::kBounded) return Address();
    if (const std::optional<uint64_t> price = PriceOfMoving(plans, page_size, space)) {
      plans.needed = RoundUp(plans.move->shortfall, store_.granularity());
      plans.growth.reset();
      if (!plans.needed) {
        Status added = views_.Add(*plans.move);
        if (added.code() == Code::kOutOfMemory) may_move = false;
        if (may_move && !added.ok()) return added;
        moves_.Spend(*price);
        continue;
      }
    }
    if (plans.needed > space) return Address();
    TARN_TRY(complete, Grow(request, plans, page_size));
    device_refused = !*complete;
  }
}

Address Pool::TakeFromOwn(const Request& request) {
  Views& views = views_;
  const Bytes granularity = store_.granularity();
  const Extent frontier = frontier_;
  return request.shard.WithCache(tag_, [&](Cache& own) {
    own.heap().SetFrontier(frontier.region, frontier.range.end());
    Address block = own.Allocate(request.size, Heap::Search::kExhaustive);
    if (!block) {
      LargeBlocks free(own.heap(), granularity);
      if (std::optional<Views::Match> match = views.Occupy(free, request.rounded())) {
        block = own.AllocateInView(request.size, match->view->start(), *match->view,
                                   std::move(free).Remove(std::move(match->pieces)));
      }
    }
    if (block) ++own.counters().misses;
    return block;
  });
}

Pool::Plans Pool::Plan(const Request& request, bool may_move, Bytes space) {
  const PageTable& table = store_.table();
  const Bytes granularity = store_.granularity();
  const Bytes free_growth = Excess(demand_ + demand_ / kSlackDivisor, reserved());
  return request.shard.WithCache(tag_, [&](Cache& own) {
    Plans plans;
    plans.growth = PlanGrowth(table, own.heap(), request.rounded(), granularity);
    plans.needed = plans.growth ? plans.growth->range.size : RoundUp(request.size, granularity);
    if (may_move && plans.needed > std::min(free_growth, space)) {
      plans.move = PlanMove(table, LargeBlocks(own.heap(), granularity), request.rounded());
    }
    return plans;
  });
}

// What the planned move takes from the ration, or nothing if the pool should grow instead.
std::optional<uint64_t> Pool::PriceOfMoving(const Plans& plans, Bytes page_size, Bytes space) {
  if (!plans.move) return std::nullopt;
  const Bytes shortfall = RoundUp(plans.move->shortfall, store_.granularity());
  const Bytes saving = Excess(plans.needed, shortfall);
  if (saving && plans.needed > space) return 0;
  if (saving <= reserved() / (2 * kSlackDivisor)) return std::nullopt;
  const uint64_t pages = plans.move->pages + shortfall.count() / page_size.count();
  // Growth is for good, so a move that saves an eighth of the pool is worth much more.
  const uint64_t price = saving > reserved() / 8 ? pages / 8 : pages;
  const uint64_t income =
      store_.counters().created * kMovesPerPage + census_.calls.allocations / kAllocationsPerMove;
  return moves_.Affords(price, income) ? std::optional(price) : std::nullopt;
}

// Returns whether the device gave all that was needed.
Result<bool> Pool::Grow(const Request& request, Plans& plans, Bytes page_size) {
  if (!plans.growth) plans.growth = PlanGrowth(store_.table(), plans.needed);
  if (!plans.growth) {
    TARN_RETURN_IF_ERROR(store_.AddRegion(plans.needed));
    plans.growth = PlanGrowth(store_.table(), plans.needed);
  }
  TARN_CHECK(plans.growth.has_value());
  TARN_TRY(extent, store_.Grow(*plans.growth, page_size));
  if (extent->range.size) {
    reserved_.store(store_.reserved());
    frontier_ = *extent;
    request.shard.Adopt(tag_, {&*extent, 1}, kSettled);
  }
  return extent->range.size == plans.needed;
}

Result<Backlog> Pool::Release(Bytes keep) {
  constexpr std::string_view kPolling = "checking for finished work";
  const Guard guard(mutex_);
  if (reserved() <= keep) return Backlog();
  TARN_RETURN_IF_ERROR(driver_.Check(pending_.Drain(), kPolling));
  TARN_RETURN_IF_ERROR(driver_.Check(exchange_.Collect(nullptr, Effort::kFull, {}), kPolling));

  const PageTable& table = store_.table();
  const Bytes granularity = store_.granularity();
  std::vector<Page> pages;
  settled().IfCache(tag_, [&](Cache& cache) {
    LargeBlocks free(cache.heap(), granularity);
    pages = PlanRelease(table, free, reserved() - keep);
    std::vector<Range> homes(pages.size());
    std::ranges::transform(pages, homes.begin(), &Page::home);
    std::move(free).Remove(std::move(homes));
  });
  Status status;
  for (const Page& page : pages) {
    if (status.ok()) status = views_.Forget(page);
    if (status.ok()) status = store_.Release(page);
    const Extent kept{page.home, page.region};
    if (!status.ok()) settled().Adopt(tag_, {&kept, 1}, kSettled);
  }
  reserved_.store(store_.reserved());
  demand_ = std::min(demand_, reserved());
  TARN_RETURN_IF_ERROR(std::move(status));
  Backlog backlog = pending_.Survey();
  return backlog += exchange_.FreeOutside(settled());
}

void Pool::Confiscate(Shard& requester) {
  const Guard guard(mutex_);
  exchange_.Confiscate(requester, pending_);
}

bool Pool::Contains(Address address) {
  const Guard guard(mutex_);
  return views_.Contains(address) ||
         std::ranges::any_of(store_.table().regions(),
                             [&](const Range& region) { return region.Contains(address); });
}

void Pool::CountWait(Duration time) {
  ++waits_;
  wait_time_ += time.count();
}

PoolStats Pool::Stats() {
  (void)pending_.Drain();  // Statistics stay readable after a sticky error.
  const Guard guard(mutex_);
  const Census census = exchange_.Count();
  PoolStats stats;
  stats.reserved = reserved();
  stats.allocated = census.allocated;
  stats.pending = pending_.bytes();
  stats.cached = census.cached;
  stats.peak_reserved = store_.peak_reserved();
  stats.limit = options_.limit;
  stats.calls = census.calls;
  if (!tag_.counts_live) RaiseTo(tag_.peak_live, census.calls.peak_live.count());
  stats.calls.peak_live = Bytes(tag_.peak_live);
  stats.pages = store_.counters();
  stats.failed_allocations = failed_allocations_;
  stats.waits = waits_;
  stats.wait_time = Duration(wait_time_);
  return stats;
}

void Pool::ResetPeaks() {
  const Guard guard(mutex_);
  store_.ResetPeak();
  for (Shard& shard : shards_.all()) {
    shard.IfCache(tag_, [](Cache& cache) { cache.counters().peak_live = cache.counters().live; });
  }
  tag_.peak_live = exchange_.Count().calls.live.count();
}

void Pool::CheckInvariants() {
  const Guard guard(mutex_);
  store_.table().CheckInvariants();
  std::vector<Range> ranges;
  for (Shard& shard : shards_.all()) {
    shard.IfCache(tag_, [&](Cache& cache) {
      cache.CheckInvariants();
      cache.heap().Walk([&](const Block& block) {
        TARN_CHECK(&shard != &settled() || block.epoch == kSettled);
        ranges.push_back(block.range());
      });
    });
  }
  std::ranges::sort(ranges, {}, &Range::start);
  TARN_CHECK(std::ranges::adjacent_find(ranges, &Range::Overlaps) == ranges.end());
  const Census census = exchange_.Count();
  TARN_CHECK(reserved() == store_.reserved() && reserved() <= options_.limit);
  TARN_CHECK(reserved() == census.allocated + census.cached + pending_.bytes());
}

}  // namespace tarn
