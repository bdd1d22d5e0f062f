// What a stream was doing at each moment.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_STREAM_WALK_H_
#define TARN_TOOLS_REPORT_ANALYSIS_STREAM_WALK_H_

#include <cstdint>
#include <functional>

#include "tools/report/read/profile.h"

namespace tarn::report {

enum class State : uint8_t { kBusy, kWaiting, kIdle, kUnobserved };

struct Segment {
  Interval time;
  State state{};
  profile::OpId op{};  // The work or the wait.
};

// Visits segments that tile `window`, in order. Back-to-back spans get one each. `stream` has
// spans.
//
// A kernel that CUPTI saw is work, whatever else is open. Failing that a wait is waiting, even
// inside an op. The rest is idle where CUPTI saw everything; elsewhere it is busy inside an op, and
// unobserved outside.
void WalkStream(const Profile& profile, StreamKey stream, Interval window,
                const std::function<void(const Segment&)>& visit);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_STREAM_WALK_H_
