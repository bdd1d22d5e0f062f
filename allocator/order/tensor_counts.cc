#include "allocator/order/tensor_counts.h"

#include "allocator/policy/tuning.h"

namespace tarn {

template <void (Count::*kChange)(uint64_t)>
[[gnu::always_inline]] inline void TensorCounts::ChangeSums(Bytes size, Bytes requested) {
  const auto change = [&](TensorSums& sums) {
    (sums.blocks.*kChange)(1);
    (sums.bytes.*kChange)(size.count());
    (sums.requested.*kChange)(requested.count());
  };
  change(stats_.all);
  change(requested <= kLargestSmall ? stats_.small : stats_.large);
}

void TensorCounts::Add(Bytes size, Bytes requested) {
  const Guard guard(lock_);
  ChangeSums<&Count::Add>(size, requested);
  has_few_small_bytes_.store(
      stats_.small.bytes.current * kTuning.untraced_divisor < stats_.all.bytes.current,
      std::memory_order_relaxed);
}

void TensorCounts::Remove(Bytes size, Bytes requested) {
  const Guard guard(lock_);
  ChangeSums<&Count::Remove>(size, requested);
}

void TensorCounts::ChangeReserved(Bytes from, Bytes to) {
  const Guard guard(lock_);
  stats_.reserved.Become(stats_.reserved.current + static_cast<int64_t>((to - from).count()));
  DivideReserved();
}

// No hit pays for this, so it misses what small tensors do between two such calls.
void TensorCounts::DivideReserved() {
  const int64_t small = std::min(stats_.reserved.current, stats_.small.bytes.current);
  stats_.small_reserved.Become(small);
  stats_.large_reserved.Become(stats_.reserved.current - small);
}

// One call may have made several pages, each of which counts with their mean.
void TensorCounts::CountPages(PoolEvent::Kind kind, uint64_t pages, Duration time) {
  const bool are_new = kind == PoolEvent::Kind::kPagesCreated;
  if (pages == 0 || (!are_new && kind != PoolEvent::Kind::kPagesReleased)) return;
  const Guard guard(lock_);
  are_new ? stats_.pages.Add(pages) : stats_.pages.Remove(pages);
  PageTimes& times = are_new ? stats_.creating : stats_.releasing;
  const int64_t each = time.count() / static_cast<int64_t>(pages);
  times = {times.pages + static_cast<int64_t>(pages), times.total_ns + time.count(),
           times.min_ns == 0 ? each : std::min(times.min_ns, each), std::max(times.max_ns, each)};
}

void TensorCounts::CountOne(int64_t TensorStats::* events) {
  const Guard guard(lock_);
  ++(stats_.*events);
}

TensorStats TensorCounts::Read() {
  const Guard guard(lock_);
  DivideReserved();
  return stats_;
}

void TensorCounts::ResetPeaks() {
  const Guard guard(lock_);
  DivideReserved();
  for (Count* const count : AllCounts()) count->peak = count->current;
  for (PageTimes* const times : {&stats_.creating, &stats_.releasing}) {
    times->min_ns = times->max_ns = 0;
  }
}

void TensorCounts::ResetSums() {
  const Guard guard(lock_);
  DivideReserved();
  for (Count* const count : AllCounts()) count->added = count->removed = 0;
  for (PageTimes* const times : {&stats_.creating, &stats_.releasing}) {
    times->pages = times->total_ns = 0;
  }
  stats_.retries = stats_.failures = 0;
}

std::array<Count*, 13> TensorCounts::AllCounts() {
  TensorStats& stats = stats_;
  return {&stats.all.blocks,   &stats.all.bytes,      &stats.all.requested,
          &stats.small.blocks, &stats.small.bytes,    &stats.small.requested,
          &stats.large.blocks, &stats.large.bytes,    &stats.large.requested,
          &stats.reserved,     &stats.small_reserved, &stats.large_reserved,
          &stats.pages};
}

}  // namespace tarn
