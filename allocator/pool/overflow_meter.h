// Counts the blocks that have overflowed to the host, and the time for which any was there.
#ifndef TARN_ALLOCATOR_POOL_OVERFLOW_METER_H_
#define TARN_ALLOCATOR_POOL_OVERFLOW_METER_H_

#include <algorithm>

#include "allocator/base/locks.h"
#include "allocator/driver/driver.h"
#include "allocator/profile/stats.h"

namespace tarn {

// Thread-safe. Its lock is held over no other.
class OverflowMeter {
 public:
  explicit OverflowMeter(Driver& driver) : driver_(driver) {}

  void Add(Bytes size) {
    const Duration now = driver_.Now();
    const Guard guard(lock_);
    Advance(now);
    stats_.live += size;
    stats_.peak_live = std::max(stats_.peak_live, stats_.live);
    ++stats_.allocations;
  }
  // Bytes::Max() removes all.
  void Remove(Bytes size) {
    const Duration now = driver_.Now();
    const Guard guard(lock_);
    Advance(now);
    stats_.live = Excess(stats_.live, size);
  }
  void ResetPeak() {
    const Guard guard(lock_);
    stats_.peak_live = stats_.live;
  }
  // Without the reserved bytes and the limit.
  OverflowStats Read() {
    const Duration now = driver_.Now();
    const Guard guard(lock_);
    Advance(now);
    return stats_;
  }

 private:
  void Advance(Duration now) TARN_REQUIRES(lock_) {
    now = std::max(now, counted_to_);
    if (stats_.live) stats_.time += now - counted_to_;
    counted_to_ = now;
  }

  Driver& driver_;
  SpinLock lock_;
  OverflowStats stats_ TARN_GUARDED_BY(lock_);
  Duration counted_to_ TARN_GUARDED_BY(lock_){};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_OVERFLOW_METER_H_
