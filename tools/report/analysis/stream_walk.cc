#include "tools/report/analysis/stream_walk.h"

#include <algorithm>
#include <span>

namespace tarn::report {
namespace {

// Of the spans of one sort that have started, the one that ends last.
struct Open {
  int64_t end = INT64_MIN;
  profile::OpId op{};
};

class Walk {
 public:
  Walk(std::span<const Interval> coverage, Interval window,
       const std::function<void(const Segment&)>& visit)
      : coverage_(coverage), now_(window.begin), end_(window.end), visit_(visit) {}

  // Spans come in order of their starts.
  void Start(const profile::SpanRecord& span, Activity activity) {
    Open& open = activity == Activity::kWait     ? wait_
                 : span.source == Source::kCupti ? kernel_
                                                 : op_;
    if (span.end <= open.end) return;
    AdvanceTo(span.start);
    open = {span.end, span.op};
  }

  void AdvanceTo(int64_t time) {
    time = std::min(time, end_);
    while (now_ < time) {
      Segment segment = Current();
      segment.time.end = std::min(segment.time.end, time);
      visit_(segment);
      now_ = segment.time.end;
    }
  }

 private:
  // What holds from now on, unless another span starts.
  Segment Current() {
    if (now_ < kernel_.end) return {{now_, kernel_.end}, State::kBusy, kernel_.op};
    if (now_ < wait_.end) return {{now_, wait_.end}, State::kWaiting, wait_.op};
    while (!coverage_.empty() && coverage_.front().end <= now_) coverage_ = coverage_.subspan(1);
    const int64_t covered_from = coverage_.empty() ? INT64_MAX : coverage_.front().begin;
    if (covered_from <= now_) return {{now_, coverage_.front().end}, State::kIdle};
    if (now_ < op_.end) return {{now_, std::min(op_.end, covered_from)}, State::kBusy, op_.op};
    return {{now_, covered_from}, State::kUnobserved};
  }

  std::span<const Interval> coverage_;  // What has not passed.
  int64_t now_;
  int64_t end_;
  const std::function<void(const Segment&)>& visit_;
  Open kernel_;
  Open wait_;
  Open op_;
};

}  // namespace

void WalkStream(const Profile& profile, StreamKey stream, Interval window,
                const std::function<void(const Segment&)>& visit) {
  Walk walk(profile.coverage, window, visit);
  for (const auto& stored : profile.spans.at(stream)) {
    if (stored.time >= window.end) break;
    const profile::SpanRecord span = stored.Load();
    const Activity activity = profile.Op(span.op).activity;
    if (activity != Activity::kPhase) walk.Start(span, activity);
  }
  walk.AdvanceTo(window.end);
}

}  // namespace tarn::report
