// What held memory at its peaks, at a failure and at the end, and growth from step to step.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_MEMORY_USE_H_
#define TARN_TOOLS_REPORT_ANALYSIS_MEMORY_USE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "tools/report/analysis/leaks.h"
#include "tools/report/analysis/selection.h"
#include "tools/report/read/profile.h"

namespace tarn::report {

// Live blocks that agree in the first three fields.
struct Holding {
  profile::StringId tag{};
  profile::FrameId stack{};
  uint64_t stream = 0;
  uint64_t blocks = 0;
  uint64_t bytes = 0;
};

// Within the selection, counting what was already live when it began.
struct DeviceMemory {
  uint64_t peak_live = 0;
  int64_t peak_time = 0;
  uint64_t peak_reserved = 0;
  uint64_t live_at_end = 0;
  std::vector<Holding> at_peak;  // Their bytes add up to peak_live.
  std::vector<Holding> at_end;   // And theirs to live_at_end.
};

struct Failure {
  profile::OutOfMemoryRecord request;
  std::vector<Holding> live;  // On its device.
};

// Live bytes over all GPUs, without pinned memory.
struct StepMemory {
  uint64_t at_begin = 0;
  uint64_t peak = 0;
  uint64_t at_end = 0;

  int64_t growth() const { return static_cast<int64_t>(at_end - at_begin); }
};

struct MemoryUse {
  std::map<uint32_t, DeviceMemory> devices;
  std::vector<StepMemory> steps;  // By Selection::steps.
  Leaks leaks;
  std::optional<Failure>
      last_failure;  // Of the whole profile, so that no choice of steps hides it.
  uint64_t unmatched_events = 0;
};

MemoryUse MeasureMemory(const Profile& profile, const Selection& selection);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_MEMORY_USE_H_
