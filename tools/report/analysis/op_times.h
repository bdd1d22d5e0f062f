// The time of each op on each stream.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_OP_TIMES_H_
#define TARN_TOOLS_REPORT_ANALYSIS_OP_TIMES_H_

#include <array>
#include <cstdint>
#include <vector>

#include "tools/report/analysis/roofline.h"
#include "tools/report/analysis/selection.h"
#include "tools/report/analysis/tally.h"
#include "tools/report/read/profile.h"

namespace tarn::report {

// The selected spans that agree in the first five fields. Waits and phases have these too.
struct OpSum {
  StreamKey stream;
  profile::OpId op{};
  Source source{};
  uint32_t depth = 0;
  uint64_t other_stream = profile::kNoStreamId;

  int64_t first_start = 0;
  Peaks peaks;
  Tally time;                  // Without the waits inside the spans.
  uint64_t time_in_steps = 0;  // Without what follows the last step, too.
  Work work;

  void operator+=(const OpSum& other);
};

// The work of depth 0, by Source. Each source may have seen the same work, so they are not added.
using WorkTime = std::array<uint64_t, 2>;

struct OpTimes {
  std::vector<OpSum> sums;  // By their first starts.
  WorkTime total{};
  std::vector<WorkTime> steps;  // By Selection::steps.
};

OpTimes SumOps(const Profile& profile, const Selection& selection);

// The span's time, without the waits inside it.
uint64_t OwnTime(const profile::SpanRecord& span);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_OP_TIMES_H_
