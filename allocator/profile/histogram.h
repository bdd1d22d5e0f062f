// Percentiles in constant time and little memory.
#ifndef TARN_ALLOCATOR_PROFILE_HISTOGRAM_H_
#define TARN_ALLOCATOR_PROFILE_HISTOGRAM_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "allocator/profile/stats.h"

namespace tarn {

// Each doubling has 16 buckets, so a percentile is within 3.2% of a value that was added.
class Histogram {
 public:
  void Add(uint64_t value) {
    const auto shift = static_cast<size_t>(std::bit_width(value >> (kBits + 1)));
    const size_t bucket = (shift << kBits) + (value >> shift);
    if (bucket >= counts_.size()) [[unlikely]]
      counts_.resize(bucket + 1);
    ++counts_[bucket];
    ++count_;
    total_ += value;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
  }
  Histogram& operator+=(const Histogram& other);

  // `scale` is the nanoseconds in one unit of the values.
  Timing ToTiming(double scale) const;
  Percentiles ToPercentiles(double scale) const;

 private:
  static constexpr size_t kBits = 4;

  uint64_t Percentile(uint64_t percent) const;

  std::vector<uint64_t> counts_;
  uint64_t count_ = 0;
  uint64_t total_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_HISTOGRAM_H_
