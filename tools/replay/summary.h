// What a replay found.
#ifndef TARN_TOOLS_REPLAY_SUMMARY_H_
#define TARN_TOOLS_REPLAY_SUMMARY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "allocator/base/units.h"
#include "allocator/profile/stats.h"
#include "tools/trace/event_reader.h"

namespace tarn::replay {

enum class DeviceKind : uint8_t { kSim, kGpu };

struct Device {
  DeviceKind kind = DeviceKind::kSim;
  Bytes capacity = GiB(80);  // Chosen for kSim, and found for kGpu.
  uint64_t lag = 0;          // For kSim: how many events later queued work finishes.
};

struct Summary {
  Device device;
  trace::RowCounts rows;
  Bytes peak_live;  // As requested, of the allocations that succeeded.
  Bytes live_at_end;
  PoolStats pool;
  std::vector<StreamStats> streams;  // Named as in the log.
  uint64_t failed_allocations = 0;
  // A value of `overflow` with which none fails. Unset if that is not known.
  std::optional<Bytes> overflow_needed;
  std::string first_failure;  // "FILE:LINE: cause", or empty.
};

}  // namespace tarn::replay

#endif  // TARN_TOOLS_REPLAY_SUMMARY_H_
