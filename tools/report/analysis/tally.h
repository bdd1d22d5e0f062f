// Sums of durations.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_TALLY_H_
#define TARN_TOOLS_REPORT_ANALYSIS_TALLY_H_

#include <algorithm>
#include <cstdint>

namespace tarn::report {

// In nanoseconds. `min` and `mean` require a call.
struct Tally {
  uint64_t calls = 0;
  uint64_t total = 0;
  uint64_t min = UINT64_MAX;
  uint64_t max = 0;

  void Add(uint64_t time) { *this += {1, time, time, time}; }
  void operator+=(const Tally& other) {
    *this = {calls + other.calls, total + other.total, std::min(min, other.min),
             std::max(max, other.max)};
  }
  double mean() const { return static_cast<double>(total) / calls; }
};

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_TALLY_H_
