// The exact figures of one device's tensors, over all streams and pools.
#ifndef TARN_ALLOCATOR_ORDER_TENSOR_COUNTS_H_
#define TARN_ALLOCATOR_ORDER_TENSOR_COUNTS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "allocator/base/locks.h"
#include "allocator/base/units.h"
#include "allocator/driver/driver.h"
#include "allocator/profile/observer.h"

namespace tarn {

// These are laid out as their namesakes in tarn/tensors.h, which describes them.

struct Count {
  void Add(uint64_t amount) {
    added += static_cast<int64_t>(amount);
    current += static_cast<int64_t>(amount);
    peak = std::max(peak, current);
  }
  void Remove(uint64_t amount) {
    removed += static_cast<int64_t>(amount);
    current -= static_cast<int64_t>(amount);
  }

  void Become(int64_t value) { value > current ? Add(value - current) : Remove(current - value); }

  int64_t current = 0;
  int64_t peak = 0;
  int64_t added = 0;
  int64_t removed = 0;
};

struct TensorSums {
  Count blocks;
  Count bytes;
  Count requested;
};

struct PageTimes {
  int64_t pages = 0;
  int64_t total_ns = 0;
  int64_t min_ns = 0;
  int64_t max_ns = 0;
};

struct TensorStats {
  TensorSums all;
  TensorSums small;
  TensorSums large;
  Count reserved;
  Count small_reserved;
  Count large_reserved;
  Count pages;
  PageTimes creating;
  PageTimes releasing;
  int64_t retries = 0;
  int64_t failures = 0;
};

// An exact peak needs one lock for all streams, so only tensors pay for this. Thread-safe. The lock
// is taken under a shard's, and over no other.
class alignas(64) TensorCounts {
 public:
  // PyTorch's bound.
  static constexpr Bytes kLargestSmall = MiB(1);

  void Add(Bytes size, Bytes requested);
  void Remove(Bytes size, Bytes requested);

  // Whether it is small, and small tensors held little of the live bytes at the last Add.
  bool IsNegligible(Bytes requested) const {
    return requested <= kLargestSmall && has_few_small_bytes_.load(std::memory_order_relaxed);
  }

  void ChangeReserved(Bytes from, Bytes to);
  void CountPages(PoolEvent::Kind kind, uint64_t pages, Duration time);
  void CountOne(int64_t TensorStats::* events);

  TensorStats Read();
  void ResetPeaks();
  void ResetSums();

 private:
  template <void (Count::*kChange)(uint64_t)>
  void ChangeSums(Bytes size, Bytes requested) TARN_REQUIRES(lock_);
  std::array<Count*, 13> AllCounts() TARN_REQUIRES(lock_);
  void DivideReserved() TARN_REQUIRES(lock_);

  SpinLock lock_;
  std::atomic<bool> has_few_small_bytes_{false};
  TensorStats stats_ TARN_GUARDED_BY(lock_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_TENSOR_COUNTS_H_
