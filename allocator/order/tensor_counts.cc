#include "allocator/order/tensor_counts.h"

#include <functional>

namespace tarn {

void TensorCounts::ChangeReserved(Bytes from, Bytes to) {
  const Guard guard(lock_);
  stats_.reserved.Become(stats_.reserved.current + static_cast<int64_t>((to - from).count()));
  DivideReserved();
}

// No hit pays for this, so it misses what small tensors do between two such calls.
void TensorCounts::DivideReserved() {
  const int64_t small = std::min(stats_.reserved.current, live_[kSmall][kBytes]);
  stats_.small_reserved.Become(small);
  stats_.large_reserved.Become(stats_.reserved.current - small);
}

// One call may have made several pages, each of which counts with their mean.
void TensorCounts::CountPages(PoolEvent::Kind kind, uint64_t pages, Duration time) {
  const bool are_new = kind == PoolEvent::Kind::kPagesCreated;
  if (pages == 0 || (!are_new && kind != PoolEvent::Kind::kPagesReleased)) return;
  const Guard guard(lock_);
  const auto count = static_cast<int64_t>(pages);
  stats_.pages.Become(stats_.pages.current + (are_new ? count : -count));
  PageTimes& times = are_new ? stats_.creating : stats_.releasing;
  const int64_t each = time.count() / count;
  times = {times.pages + count, times.total_ns + time.count(),
           times.min_ns == 0 ? each : std::min(times.min_ns, each), std::max(times.max_ns, each)};
}

void TensorCounts::CountOne(int64_t TensorStats::* events) {
  const Guard guard(lock_);
  ++(stats_.*events);
}

TensorStats TensorCounts::Read() {
  const Guard guard(lock_);
  DivideReserved();
  TensorStats stats = stats_;
  size_t i = 0;
  for (const auto field : {&TensorSums::blocks, &TensorSums::bytes, &TensorSums::requested}) {
    const auto count = [&](size_t part) TARN_REQUIRES(lock_) {
      return Count{live_[part][i], peak_[part][i], added_[part][i],
                   live_at_reset_[part][i] + added_[part][i] - live_[part][i]};
    };
    const Count small = stats.small.*field = count(kSmall);
    const Count large = stats.large.*field = count(kLarge);
    stats.all.*field = {small.current + large.current, peak_of_both_[i++],
                        small.added + large.added, small.removed + large.removed};
  }
  return stats;
}

void TensorCounts::ResetPeaks() {
  const Guard guard(lock_);
  DivideReserved();
  peak_ = live_;
  std::ranges::transform(live_[kSmall], live_[kLarge], peak_of_both_.begin(), std::plus());
  for (Count* const count : PoolCounts()) count->peak = count->current;
  for (PageTimes* const times : {&stats_.creating, &stats_.releasing}) {
    times->min_ns = times->max_ns = 0;
  }
}

void TensorCounts::ResetSums() {
  const Guard guard(lock_);
  DivideReserved();
  added_ = {};
  live_at_reset_ = live_;
  for (Count* const count : PoolCounts()) count->added = count->removed = 0;
  for (PageTimes* const times : {&stats_.creating, &stats_.releasing}) {
    times->pages = times->total_ns = 0;
  }
  stats_.retries = stats_.failures = 0;
}

std::array<Count*, 4> TensorCounts::PoolCounts() {
  return {&stats_.reserved, &stats_.small_reserved, &stats_.large_reserved, &stats_.pages};
}

}  // namespace tarn
