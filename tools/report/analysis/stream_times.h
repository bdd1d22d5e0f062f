// How each stream's time divides, and its longest gaps.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_STREAM_TIMES_H_
#define TARN_TOOLS_REPORT_ANALYSIS_STREAM_TIMES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "tools/report/analysis/stream_walk.h"
#include "tools/report/read/profile.h"

namespace tarn::report {

inline constexpr size_t kMaxGaps = 10;

class TimeByState {
 public:
  void Add(const Segment& segment) {
    times_[static_cast<size_t>(segment.state)] += segment.time.length();
  }
  int64_t operator[](State state) const { return times_[static_cast<size_t>(state)]; }

 private:
  std::array<int64_t, 4> times_{};
};

// A stretch with no work, between two pieces of work.
struct Gap {
  StreamKey stream;
  Interval time;
  profile::OpId before{};
  profile::OpId after{};
  TimeByState parts;
};

// For each stream: busy + waiting + idle + unobserved = the window's length.
struct StreamTimes {
  std::map<StreamKey, TimeByState> streams;
  std::vector<Gap> gaps;  // The longest first.
};

StreamTimes DivideStreams(const Profile& profile, Interval window);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_STREAM_TIMES_H_
