#include "allocator/profile/clock.h"

#include <algorithm>

namespace tarn {

void TickScale::AddReading() {
  // Events wait far less than this many readings to be converted.
  constexpr size_t kKept = 256;
  if (readings_.size() > 2 * kKept) readings_.erase(readings_.begin() + 1, readings_.end() - kKept);

  // The tightest of a few tries, as the thread can lose its core between the two clocks.
  Reading best{};
  uint64_t least_gap = UINT64_MAX;
  for (int i = 0; i < 3; ++i) {
    const uint64_t before = Ticks();
    const int64_t time = HostNow();
    const uint64_t gap = Ticks() - before;
    if (gap < least_gap) {
      least_gap = gap;
      best = {before + gap / 2, time};
    }
  }
  readings_.push_back(best);
}

int64_t TickScale::TimeOf(uint64_t ticks) const {
  const auto after = std::ranges::upper_bound(readings_.begin() + 1, readings_.end() - 1, ticks, {},
                                              &Reading::ticks);
  const Reading before = after[-1];
  const auto since = static_cast<double>(static_cast<int64_t>(ticks - before.ticks));
  return before.time + static_cast<int64_t>(since * Slope(before, *after));
}

}  // namespace tarn
