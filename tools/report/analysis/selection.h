// The part of a profile that a report is about.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_SELECTION_H_
#define TARN_TOOLS_REPORT_ANALYSIS_SELECTION_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "allocator/base/status.h"
#include "tools/report/read/profile.h"

namespace tarn::report {

// Both ends are included.
struct StepRange {
  uint64_t first = 0;
  uint64_t last = UINT64_MAX;
};

struct Step {
  uint64_t number = 0;
  Interval time;  // On the host, from the mark before it to its own.
};

struct Selection {
  std::vector<Step> steps;
  // Host events count if they happen in this, and spans if they are queued in it.
  Interval host = {INT64_MIN, INT64_MAX};
  // The DeviceTime of those spans.
  Interval device;
  // What a timeline must show to hold both.
  Interval shown;

  // An index into `steps`.
  std::optional<size_t> StepAt(int64_t time) const;
  // On the host, without what follows the last mark. It requires a step.
  Interval AllSteps() const { return {steps.front().time.begin, steps.back().time.end}; }
};

// From the first start to the last end of the spans that were queued then, phases aside.
Interval DeviceTime(const Profile& profile, Interval queued);

// With no range, the whole profile, with what follows its last step. Fails if a range has no step.
Result<Selection> Select(const Profile& profile, std::optional<StepRange> range);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_SELECTION_H_
