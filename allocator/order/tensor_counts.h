// The exact figures of one device's tensors, over all streams and pools.
#ifndef TARN_ALLOCATOR_ORDER_TENSOR_COUNTS_H_
#define TARN_ALLOCATOR_ORDER_TENSOR_COUNTS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "allocator/base/locks.h"
#include "allocator/base/units.h"
#include "allocator/driver/driver.h"
#include "allocator/policy/tuning.h"
#include "allocator/profile/observer.h"

namespace tarn {

// These are laid out as their namesakes in tarn/tensors.h, which describes them.

struct Count {
  void Become(int64_t value) {
    (value > current ? added : removed) += std::abs(value - current);
    current = value;
    peak = std::max(peak, current);
  }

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

  [[gnu::always_inline]] void Add(Bytes size, Bytes requested) {
    const Amounts amounts = AmountsOf(size, requested);
    const size_t part = PartOf(requested);
    const Guard guard(lock_);
#pragma GCC unroll 3
    for (size_t i = 0; i < amounts.size(); ++i) {
      added_[part][i] += amounts[i];
      peak_[part][i] = std::max(peak_[part][i], live_[part][i] += amounts[i]);
      peak_of_both_[i] = std::max(peak_of_both_[i], live_[kSmall][i] + live_[kLarge][i]);
    }
    const int64_t small = live_[kSmall][kBytes];
    has_few_small_bytes_.store(small * kTuning.untraced_divisor < small + live_[kLarge][kBytes],
                               std::memory_order_relaxed);
  }
  [[gnu::always_inline]] void Remove(Bytes size, Bytes requested) {
    const Amounts amounts = AmountsOf(size, requested);
    const Guard guard(lock_);
#pragma GCC unroll 3
    for (size_t i = 0; i < amounts.size(); ++i) live_[PartOf(requested)][i] -= amounts[i];
  }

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
  // In the order of TensorSums.
  using Amounts = std::array<int64_t, 3>;
  static constexpr size_t kBytes = 1;
  using Parts = std::array<Amounts, 2>;
  static constexpr size_t kSmall = 0;
  static constexpr size_t kLarge = 1;

  static Amounts AmountsOf(Bytes size, Bytes requested) {
    return {1, static_cast<int64_t>(size.count()), static_cast<int64_t>(requested.count())};
  }
  static size_t PartOf(Bytes requested) { return requested <= kLargestSmall ? kSmall : kLarge; }

  void DivideReserved() TARN_REQUIRES(lock_);
  std::array<Count*, 4> PoolCounts() TARN_REQUIRES(lock_);

  // A hit keeps only what cannot be worked out later, so that a free touches one cache line.
  SpinLock lock_;
  std::atomic<bool> has_few_small_bytes_{false};
  Parts live_ TARN_GUARDED_BY(lock_){};
  Parts added_ TARN_GUARDED_BY(lock_){};
  Parts peak_ TARN_GUARDED_BY(lock_){};
  Amounts peak_of_both_ TARN_GUARDED_BY(lock_){};
  Parts live_at_reset_ TARN_GUARDED_BY(lock_){};  // Of the sums.
  TensorStats stats_ TARN_GUARDED_BY(lock_);      // All but its three TensorSums.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_TENSOR_COUNTS_H_
