#include "allocator/profile/histogram.h"

namespace tarn {
namespace {

std::chrono::nanoseconds Scaled(uint64_t value, double scale) {
  return std::chrono::nanoseconds(static_cast<int64_t>(static_cast<double>(value) * scale));
}

}  // namespace

Histogram& Histogram::operator+=(const Histogram& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (size_t i = 0; i < other.counts_.size(); ++i) counts_[i] += other.counts_[i];
  count_ += other.count_;
  total_ += other.total_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  return *this;
}

Timing Histogram::ToTiming(double scale) const {
  if (count_ == 0) return {};
  return {count_, Scaled(total_, scale), Scaled(min_, scale), Scaled(max_, scale)};
}

Percentiles Histogram::ToPercentiles(double scale) const {
  if (count_ == 0) return {};
  return {Scaled(Percentile(50), scale), Scaled(Percentile(90), scale),
          Scaled(Percentile(99), scale)};
}

uint64_t Histogram::Percentile(uint64_t percent) const {
  size_t bucket = 0;
  for (uint64_t seen = counts_[0]; seen * 100 < count_ * percent;) seen += counts_[++bucket];
  const size_t shift = std::max<size_t>(bucket >> kBits, 1) - 1;
  const uint64_t lowest = (bucket - (shift << kBits)) << shift;
  return std::clamp(lowest + (uint64_t{1} << shift) / 2, min_, max_);
}

}  // namespace tarn
