#include "allocator/live/idle_rule.h"

#include <utility>

namespace tarn::live {
namespace {

// No page is smaller, so a look can pass over the many small free blocks.
constexpr Bytes kLeastPage = MiB(2);

}  // namespace

std::optional<Bytes> IdleRule::Look(Pool& pool, Duration now, Duration idle) {
  const Bytes need = FindNeed(pool);
  if (!needs_.empty()) needs_.back().until = now;
  while (!needs_.empty() && needs_.back().bytes <= need) needs_.pop_back();
  needs_.push_back({now, need});
  while (needs_.size() > 1 && now - needs_.front().until >= idle) needs_.pop_front();

  // A trim empties the streams' caches, so one that could not get this low is not tried again.
  const Bytes keep = needs_.front().bytes;
  if (keep > trimmed_to_) trimmed_to_ = Bytes::Max();
  if (keep == trimmed_to_ || Excess(pool.reserved(), keep) < kLeastPage) return std::nullopt;
  return trimmed_to_ = keep;
}

Bytes IdleRule::FindNeed(Pool& pool) {
  (void)pool.pending().Drain();
  Bytes unused;
  uint64_t allocations = 0;
  bool keeps_blocks = false;
  for (Shard& shard : pool.caches().shards().all()) {
    Timeline& timeline = shard.timeline();
    bool has_free_bytes = false;
    shard.IfCache(pool.traits(), [&](Cache& cache) {
      allocations += cache.counters().allocations;
      has_free_bytes = cache.cached() >= kLeastPage;
    });
    if (!has_free_bytes || timeline.held() || timeline.Poll() != Code::kOk) continue;
    Epoch& finished = finished_[&shard];
    shard.IfCache(pool.traits(), [&](Cache& cache) {
      cache.FreeFinishedDrops(timeline);
      cache.heap().ForEachFree(kLeastPage, [&](const Block& block) {
        unused += block.TailUpTo(finished);
        return true;
      });
      finished = cache.Passable(timeline);
      keeps_blocks |= cache.dropped() || cache.IsKept(timeline);
    });
  }
  const Bytes reserved = pool.reserved();
  const bool has_grown = reserved > std::exchange(reserved_, reserved);
  // A trim may go up to a page below what it is asked to keep, which a busy pool would make again.
  const bool is_busy = allocations != std::exchange(allocations_, allocations);
  wants_fence_ = keeps_blocks && !is_busy;
  const Bytes margin = is_busy ? kTuning.largest_page : Bytes();
  return has_grown ? reserved : Excess(reserved, Excess(unused, margin));
}

}  // namespace tarn::live
