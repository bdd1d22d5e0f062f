// A device's memory over the whole run, in bounded space.
#ifndef TARN_ALLOCATOR_LIVE_TREND_H_
#define TARN_ALLOCATOR_LIVE_TREND_H_

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "allocator/base/units.h"

namespace tarn::live {

// As tarnMemorySample.
struct MemorySample {
  std::chrono::nanoseconds time{};
  DeviceId device{};
  Bytes live;
  Bytes reserved;
};

// Each sample that it keeps has the highest of equally many readings. Not thread-safe.
class Trend {
 public:
  static constexpr size_t kMostSamples = 1024;

  const std::vector<MemorySample>& samples() const { return samples_; }

  void Add(const MemorySample& reading) {
    if (readings_++ % stride_ != 0) return Raise(samples_.back(), reading);
    if (samples_.size() == kMostSamples) Halve();
    samples_.push_back(reading);
  }

 private:
  static void Raise(MemorySample& sample, const MemorySample& later) {
    sample.live = std::max(sample.live, later.live);
    sample.reserved = std::max(sample.reserved, later.reserved);
  }

  void Halve() {
    for (size_t i = 0; i < kMostSamples / 2; ++i) {
      samples_[i] = samples_[2 * i];
      Raise(samples_[i], samples_[2 * i + 1]);
    }
    samples_.resize(kMostSamples / 2);
    stride_ *= 2;
  }

  std::vector<MemorySample> samples_;
  uint64_t readings_ = 0;
  uint64_t stride_ = 1;
};

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_TREND_H_
