#include "allocator/profile/stats.h"

#include <algorithm>

namespace tarn {

StreamCounters& StreamCounters::operator+=(const StreamCounters& other) {
  allocations += other.allocations;
  frees += other.frees;
  misses += other.misses;
  fences += other.fences;
  live += other.live;
  peak_live = std::max({peak_live, other.peak_live, live});
  zeroed += other.zeroed;
  return *this;
}

Timing& Timing::operator+=(const Timing& other) {
  if (other.calls == 0) return *this;
  min = calls == 0 ? other.min : std::min(min, other.min);
  max = std::max(max, other.max);
  calls += other.calls;
  total += other.total;
  return *this;
}

}  // namespace tarn
