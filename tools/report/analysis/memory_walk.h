// Live and reserved memory, event by event.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_MEMORY_WALK_H_
#define TARN_TOOLS_REPORT_ANALYSIS_MEMORY_WALK_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "tools/report/read/profile.h"

namespace tarn::report {

// A device's bytes just after an event.
struct MemoryLevel {
  int64_t time = 0;
  uint32_t device = 0;
  uint64_t live = 0;
  uint64_t reserved = 0;
  std::optional<Block> removed;  // As it was allocated.
  std::optional<Block> added;
};

// A device's live bytes = the sum of its blocks' sizes, even where events are missing: a free of an
// unknown block is ignored, and an allocation at a live address replaces the block there.
class MemoryWalk {
 public:
  using Blocks = std::unordered_map<uint64_t, Block>;  // By address.

  explicit MemoryWalk(const Profile& profile) : profile_(profile) {}

  // Applies the next allocation, free or pool event, if it comes before the time `end`.
  std::optional<MemoryLevel> Next(int64_t end = INT64_MAX);

  size_t events() const { return next_block_ + next_pool_event_; }
  uint64_t unmatched_events() const { return unmatched_; }
  const Blocks& BlocksOn(uint32_t device) { return devices_[device].blocks; }

 private:
  struct Device {
    uint64_t live = 0;
    uint64_t reserved = 0;
    Blocks blocks;
  };

  MemoryLevel Apply(const Stored<Block>& stored);
  MemoryLevel Apply(const profile::PoolEventRecord& event);

  const Profile& profile_;
  size_t next_block_ = 0;
  size_t next_pool_event_ = 0;
  uint64_t unmatched_ = 0;
  std::map<uint32_t, Device> devices_;
  std::map<uint32_t, uint64_t> reserved_by_pool_;
};

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_MEMORY_WALK_H_
