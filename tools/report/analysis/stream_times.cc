#include "tools/report/analysis/stream_times.h"

#include <algorithm>
#include <functional>
#include <optional>

namespace tarn::report {
namespace {

void KeepIfLong(const Gap& gap, std::vector<Gap>& longest) {
  const auto length = [](const Gap& g) { return g.time.length(); };
  if (length(gap) == 0) return;
  longest.insert(std::ranges::upper_bound(longest, length(gap), std::greater(), length), gap);
  if (longest.size() > kMaxGaps) longest.pop_back();
}

}  // namespace

StreamTimes DivideStreams(const Profile& profile, Interval window) {
  StreamTimes times;
  if (window.length() == 0) return times;
  for (const auto& entry : profile.spans) {
    const StreamKey stream = entry.first;
    TimeByState& total = times.streams[stream];
    std::optional<Gap> gap;  // Since the latest work.
    WalkStream(profile, stream, window, [&](const Segment& segment) {
      total.Add(segment);
      if (segment.state != State::kBusy) {
        if (gap) gap->parts.Add(segment);
        return;
      }
      if (gap) {
        gap->time.end = segment.time.begin;
        gap->after = segment.op;
        KeepIfLong(*gap, times.gaps);
      }
      gap = {.stream = stream, .time = {.begin = segment.time.end}, .before = segment.op};
    });
  }
  return times;
}

}  // namespace tarn::report
