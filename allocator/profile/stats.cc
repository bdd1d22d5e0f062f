#include "allocator/profile/stats.h"

#include <algorithm>

namespace tarn {

PageCounters& PageCounters::operator+=(const PageCounters& other) {
  created += other.created;
  moved += other.moved;
  released += other.released;
  driver_time += other.driver_time;
  waits += other.waits;
  wait_time += other.wait_time;
  return *this;
}

StreamCounters& StreamCounters::operator+=(const StreamCounters& other) {
  allocations += other.allocations;
  frees += other.frees;
  misses += other.misses;
  fences += other.fences;
  live += other.live;
  peak_live = std::max({peak_live, other.peak_live, live});
  zeroed += other.zeroed;
  pages += other.pages;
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
