#include "allocator/order/graphs/arena.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "allocator/heap/large_blocks.h"

namespace tarn {
namespace {

std::vector<Range> RangesOf(const LargeBlocks& free) {
  std::vector<Range> ranges;
  for (const Block* block : free.blocks()) ranges.push_back(block->range());
  return ranges;
}

// Both are in address order.
std::vector<Range> Subtract(std::span<const Range> from, std::span<const Range> holes) {
  std::vector<Range> rest;
  for (const Range& range : from) {
    Address start = range.start;
    for (auto hole = std::ranges::upper_bound(holes, start, {}, &Range::end);
         hole != holes.end() && hole->start < range.end(); ++hole) {
      if (start < hole->start) rest.push_back({start, hole->start - start});
      start = hole->end();
    }
    if (start < range.end()) rest.push_back({start, range.end() - start});
  }
  return rest;
}

}  // namespace

// It takes no lock of its own, since it runs under that of the list of graphs.
Arena::~Arena() {
  for (const Parked& parked : returns_) Unpark(parked, pool_.settled(), kSettled);
  for (const Parked& parked : parked_) Unpark(parked, pool_.settled(), kSettled);
}

Result<Address> Arena::Allocate(const Request& request, const Point& now,
                                const InProgress& in_progress, const Serve& serve) {
  const Guard guard(mutex_);
  (void)pool_.pending().Drain();  // A miss reports any error.
  AcceptReturns();
  Arrange(now, in_progress());
  Shard& shard = hold_->shard();
  std::vector<Range> own;
  Address block = shard.WithCache(pool_.traits(), [&](Cache& cache) {
    const Address found = cache.Allocate(request, Heap::Search::kExhaustive);
    if (!found) own = RangesOf(LargeBlocks(cache.heap(), kAlignment));
    return found;
  });
  if (!block) {
    Result<Address> served = serve();
    GiveBackAllBut(own);
    if (!served.ok() || !*served) return served;
    block = *served;
  }
  // So that a free from outside the capture waits for the graph.
  shard.WithCache(pool_.traits(), [&](Cache& cache) { cache.SetLastUse(block, ticket().epoch); });
  return block;
}

void Arena::Park(std::vector<Extent> extents, Point after) {
  const Guard guard(mutex_);
  ParkLocked(std::move(extents), std::move(after));
}

void Arena::Return(std::vector<Extent> extents) {
  constexpr CaptureId kEndedLongAgo{UINT64_MAX};
  pool_.CountParked(TotalSize(extents), Bytes());
  const Guard guard(returns_lock_);
  returns_.push_back({std::move(extents), {kEndedLongAgo}});
}

void Arena::AcceptReturns() {
  const Guard guard(returns_lock_);
  for (Parked& returned : std::exchange(returns_, {})) parked_.push_back(std::move(returned));
}

void Arena::Clear() {
  const Guard guard(mutex_);
  AcceptReturns();
  for (const Parked& parked : parked_) pool_.CountParked(Bytes(), TotalSize(parked.extents));
  parked_.clear();
}

void Arena::ParkLocked(std::vector<Extent> extents, Point after) {
  if (extents.empty()) return;
  pool_.CountParked(TotalSize(extents), Bytes());
  parked_.push_back({std::move(extents), std::move(after)});
}

// Leaves in the heap what is free at `now`, and nothing else.
void Arena::Arrange(const Point& now, std::span<const CaptureId> in_progress) {
  // Graphs that share a pool never run together, so all of an ended capture's frees are usable.
  const auto is_past = [&](const Point& point) {
    if (point.capture != now.capture) return std::ranges::count(in_progress, point.capture) == 0;
    return now.clock.Covers(point.clock) && (!point.stream || point.stream == now.stream);
  };
  Shard& shard = hold_->shard();
  if (!is_past(heap_after_)) {
    std::vector<Extent> extents = shard.WithCache(pool_.traits(), [](Cache& cache) {
      return cache.heap().RemoveCompleted(kEveryEpoch, std::numeric_limits<size_t>::max());
    });
    ParkLocked(std::move(extents), std::exchange(heap_after_, {now.capture}));
  } else if (heap_after_.capture != now.capture) {
    heap_after_ = {now.capture};
  }
  const auto past = std::ranges::stable_partition(
      parked_, [&](const Parked& each) { return !is_past(each.after); });
  for (const Parked& parked : past) {
    if (parked.after.capture == now.capture) {
      heap_after_.clock.Join(parked.after.clock);
      if (parked.after.stream) heap_after_.stream = parked.after.stream;
    }
    Unpark(parked, shard, ticket().epoch);
  }
  parked_.erase(past.begin(), past.end());
}

void Arena::Unpark(const Parked& parked, Shard& shard, Epoch epoch) {
  shard.Adopt(pool_.traits(), parked.extents, epoch);
  pool_.CountParked(Bytes(), TotalSize(parked.extents));
}

// A miss brings settled memory into the heap. The graph would otherwise keep it for all its life.
void Arena::GiveBackAllBut(std::span<const Range> own) {
  const std::vector<Extent> unused = hold_->shard().WithCache(pool_.traits(), [&](Cache& cache) {
    LargeBlocks free(cache.heap(), kAlignment);
    std::vector<Range> ranges = Subtract(RangesOf(free), own);
    return std::move(free).Remove(std::move(ranges));
  });
  pool_.settled().Adopt(pool_.traits(), unused, kSettled);
}

}  // namespace tarn
