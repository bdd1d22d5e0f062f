#include "tools/report/analysis/op_times.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace tarn::report {

void OpSum::operator+=(const OpSum& other) {
  time += other.time;
  time_in_steps += other.time_in_steps;
  work += other.work;
}

uint64_t OwnTime(const profile::SpanRecord& span) {
  const int64_t length = span.end - span.start;
  return length - std::clamp<int64_t>(span.waited, 0, length);
}

OpTimes SumOps(const Profile& profile, const Selection& selection) {
  OpTimes times{.steps = std::vector<WorkTime>(selection.steps.size())};
  for (const auto& [stream, spans] : profile.spans) {
    std::map<std::tuple<profile::OpId, Source, uint32_t, uint64_t>, size_t> indices;
    for (const auto& stored : spans) {
      const profile::SpanRecord span = stored.Load();
      if (!selection.host.Contains(span.queued)) continue;
      const profile::OpRecord& op = profile.Op(span.op);
      const auto [entry, added] = indices.try_emplace(
          {span.op, span.source, span.depth, span.other_stream}, times.sums.size());
      if (added) {
        times.sums.push_back({stream, span.op, span.source, span.depth, span.other_stream,
                              span.start, PeaksFor(profile, stream.device, op)});
      }
      OpSum& sum = times.sums[entry->second];
      const uint64_t time = OwnTime(span);
      const std::optional<size_t> step = selection.StepAt(span.queued);
      sum.time.Add(time);
      sum.work.Add(span, op.activity, time, sum.peaks);
      if (step) sum.time_in_steps += time;
      if (span.depth != 0 || !IsWork(op.activity)) continue;
      const auto source = static_cast<size_t>(span.source);
      times.total[source] += time;
      if (step) times.steps[*step][source] += time;
    }
  }
  std::ranges::stable_sort(times.sums, {}, &OpSum::first_start);
  return times;
}

}  // namespace tarn::report
