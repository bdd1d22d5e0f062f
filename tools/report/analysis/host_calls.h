// The counts and host times of allocations and frees.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_HOST_CALLS_H_
#define TARN_TOOLS_REPORT_ANALYSIS_HOST_CALLS_H_

#include <cstdint>
#include <map>
#include <utility>

#include "tools/report/analysis/tally.h"
#include "tools/report/read/profile.h"

namespace tarn::report {

struct CallSum {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  Tally time;  // Of the calls that were timed, as are the percentiles, which are by nearest rank.
  uint64_t p50 = 0;
  uint64_t p90 = 0;
  uint64_t p99 = 0;
};

// By stream, and by kAllocate or kFree.
using HostCalls = std::map<std::pair<StreamKey, profile::RecordType>, CallSum>;

HostCalls SumHostCalls(const Profile& profile, Interval window);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_HOST_CALLS_H_
