#include "tools/report/page/plot_data.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "tools/report/page/json_text.h"

namespace tarn::report {
namespace {

// Lanes share this many stretches, but each has at least one for every pixel.
constexpr size_t kStretches = 16'000;
constexpr size_t kMinStretches = 1'200;
constexpr size_t kMaxExactSpans = 50'000;
constexpr size_t kMaxStreams = 48;  // Shared among ranks, which each get at least one.
constexpr size_t kMaxRooflinePoints = 500;

// In the order of STYLES in timeline.js.
enum class Style : uint8_t { kCompute, kCommunication, kCopy, kWaiting, kIdle };

int64_t Resolution(const Analysis& a, size_t sharers) {
  return a.selection.shown.length() / std::max(kStretches / sharers, kMinStretches) + 1;
}

// Spans of one style merge while together they stretch over no more than `resolution`.
class Lane {
 public:
  Lane(const Profile& profile, int64_t resolution) : profile_(profile), resolution_(resolution) {}

  void Add(Interval time, Style style, profile::OpId op) {
    Run& run = runs_[style];
    if (run.count != 0 && time.end - run.time.begin > resolution_) Flush(style, run);
    if (run.count == 0) run.time = time;
    if (time.length() >= run.longest) {
      run.longest = time.length();
      run.op = op;
    }
    run.time.end = std::max(run.time.end, time.end);
    run.filled += time.length();
    ++run.count;
  }

  std::string Json(const std::string& label) && {
    for (auto& [style, run] : runs_) Flush(style, run);
    return fmt::format(R"({{"label":{},"names":{},"spans":{}}})", label, Array(names_),
                       Array(spans_));
  }

 private:
  struct Run {
    Interval time;
    uint64_t count = 0;
    uint64_t filled = 0;
    int64_t longest = 0;
    profile::OpId op{};  // Of the longest.
  };

  void Flush(Style style, Run& run) {
    const auto [name, added] = indices_.try_emplace(run.op, names_.size());
    if (added) names_.push_back(PrintableJson(profile_.OpName(run.op)));
    spans_.push_back(fmt::format("[{},{},{},{},{},{}]", profile_.OnCommonClock(run.time.begin),
                                 run.time.length(), static_cast<int>(style), name->second,
                                 run.count, run.filled));
    run = {};
  }

  const Profile& profile_;
  int64_t resolution_;
  std::map<Style, Run> runs_;
  std::map<profile::OpId, size_t> indices_;
  std::vector<std::string> names_;
  std::vector<std::string> spans_;
};

Style StyleOf(const Segment& segment, Activity activity) {
  if (segment.state != State::kBusy) {
    return segment.state == State::kIdle ? Style::kIdle : Style::kWaiting;
  }
  if (activity == Activity::kCompute) return Style::kCompute;
  return activity == Activity::kCommunication ? Style::kCommunication : Style::kCopy;
}

// Those that were busy or waited for longest, in their own order.
std::set<StreamKey> BusiestStreams(const Analysis& a, size_t most) {
  std::multimap<int64_t, StreamKey, std::greater<>> by_time;
  for (const auto& [stream, time] : a.streams.streams) {
    by_time.emplace(time[State::kBusy] + time[State::kWaiting], stream);
  }
  std::set<StreamKey> busiest;
  for (const auto& [time, stream] : by_time) {
    if (busiest.size() < most) busiest.insert(stream);
  }
  return busiest;
}

}  // namespace

std::string TimelineJson(Job job) {
  std::vector<std::string> lanes;
  size_t left_out = 0;
  for (const Analysis& a : job) {
    const Profile& p = a.profile;
    const bool exact = p.recorded_spans + p.host_waits.size() <= kMaxExactSpans / job.size();
    const std::set<StreamKey> streams =
        BusiestStreams(a, std::max<size_t>(kMaxStreams / job.size(), 1));
    left_out += a.streams.streams.size() - streams.size();
    const int64_t resolution = exact ? 0 : Resolution(a, job.size() * (streams.size() + 1));
    for (const StreamKey stream : streams) {
      Lane lane(p, resolution);
      WalkStream(p, stream, a.selection.device, [&](const Segment& segment) {
        if (segment.state == State::kUnobserved) return;
        lane.Add(segment.time, StyleOf(segment, p.Op(segment.op).activity), segment.op);
      });
      const std::string device = stream.device == 0 ? "" : DeviceName(stream.device) + " ";
      lanes.push_back(std::move(lane).Json(Label(job, a, device + p.StreamName(stream))));
    }
    if (p.host_waits.empty()) continue;
    Lane host(p, resolution);
    for (const profile::HostWaitRecord& wait : p.host_waits) {
      if (a.selection.host.Contains(wait.start))
        host.Add({wait.start, wait.end}, Style::kWaiting, {});
    }
    lanes.push_back(std::move(host).Json(Label(job, a, "host")));
  }
  return fmt::format(R"({{"lanes":{},"leftOut":{}}})", Array(lanes), left_out);
}

std::string RooflineJson(Job job) {
  std::vector<std::string> items;
  for (const Analysis& a : job) {
    std::vector<OpSum> sums = a.ops.sums;
    std::erase_if(sums,
                  [](const OpSum& s) { return !s.work.flops.known() || !s.work.bytes.known(); });
    std::ranges::sort(sums, std::greater(), [](const OpSum& s) { return s.time.total; });
    sums.resize(std::min(sums.size(), kMaxRooflinePoints));
    for (const OpSum& sum : sums) {
      items.push_back(
          fmt::format(R"({{"name":{},"kind":{},"time":{},"flops":{},"bytes":{},"precision":"{}",)"
                      R"("peakFlops":{},"peakBytes":{}}})",
                      Label(job, a, a.profile.OpName(sum.op)),
                      PrintableJson(a.profile.Text(a.profile.Op(sum.op).kind)), sum.time.total,
                      sum.work.flops.per_second(), sum.work.bytes.per_second(),
                      profile::kPrecisionNames[static_cast<size_t>(sum.peaks.precision)],
                      sum.peaks.flops, sum.peaks.bytes));
    }
  }
  return Array(items);
}

}  // namespace tarn::report
