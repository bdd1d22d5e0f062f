#include "tools/report/analysis/selection.h"

#include <fmt/format.h>

#include <algorithm>

namespace tarn::report {
namespace {

std::vector<Step> StepsIn(const Profile& profile, StepRange range) {
  std::vector<Step> steps;
  Step next{.time = {.begin = profile.extent.begin}};
  for (const profile::StepRecord& mark : profile.steps) {
    // After a lost mark, nothing says when the step began.
    if (mark.step == next.number && range.first <= mark.step && mark.step <= range.last) {
      steps.push_back({mark.step, {next.time.begin, mark.time}});
    }
    next = {mark.step + 1, {.begin = mark.time}};
  }
  return steps;
}

}  // namespace

Interval DeviceTime(const Profile& profile, Interval queued) {
  Interval hull = {INT64_MAX, INT64_MIN};
  for (const auto& [stream, spans] : profile.spans) {
    for (const auto& stored : spans) {
      const profile::SpanRecord span = stored.Load();
      if (!queued.Contains(span.queued) || profile.Op(span.op).activity == Activity::kPhase)
        continue;
      hull = {std::min(hull.begin, span.start), std::max(hull.end, span.end)};
    }
  }
  return hull.begin <= hull.end ? hull : Interval();
}

std::optional<size_t> Selection::StepAt(int64_t time) const {
  const auto step =
      std::ranges::partition_point(steps, [time](const Step& s) { return s.time.end <= time; });
  if (step == steps.end() || !step->time.Contains(time)) return std::nullopt;
  return step - steps.begin();
}

Result<Selection> Select(const Profile& profile, std::optional<StepRange> range) {
  Selection selection{.steps = StepsIn(profile, range.value_or(StepRange())),
                      .shown = profile.extent};
  if (range) {
    if (selection.steps.empty()) {
      return Status(Code::kInvalidValue,
                    profile.steps.empty()
                        ? fmt::format("{}: it has no steps to choose from; a program marks them "
                                      "with tarnStep()",
                                      profile.path)
                        : fmt::format("{}: no step is left; it has steps {} to {}", profile.path,
                                      profile.steps.front().step, profile.steps.back().step));
    }
    selection.host = selection.AllSteps();
    selection.shown = selection.host;
  }
  selection.device = DeviceTime(profile, selection.host);
  if (selection.device.length() > 0) {
    selection.shown = {std::min(selection.shown.begin, selection.device.begin),
                       std::max(selection.shown.end, selection.device.end)};
  }
  return selection;
}

}  // namespace tarn::report
