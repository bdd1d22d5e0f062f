// Finds the call stacks whose live memory keeps growing from step to step.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_LEAKS_H_
#define TARN_TOOLS_REPORT_ANALYSIS_LEAKS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "tools/report/analysis/memory_walk.h"
#include "tools/report/analysis/selection.h"

namespace tarn::report {

// A leak of blocks shows in this many steps, after the first.
inline constexpr size_t kStepsToFindLeak = 3;

// Of the blocks of one call stack, or with no stack of one tag.
struct Leak {
  uint32_t device = 0;
  profile::StringId tag{};
  profile::FrameId stack{};
  uint64_t first_step = 0;  // In which it grew.
  double bytes_per_step = 0;
  uint64_t blocks = 0;  // These two are at the end of the last step.
  uint64_t bytes = 0;
};

struct Leaks {
  size_t steps_compared = 0;
  std::vector<Leak> found;  // The fastest first.

  bool enough_steps() const { return steps_compared >= kStepsToFindLeak; }
  double bytes_per_step() const;  // Without pinned memory.
};

// It compares what is live at the ends of steps, so what step 0 sets up is not growth. A leak is a
// run of new highs that is still going on at the last step. So a cache that has filled is none, and
// nor is a list that is emptied now and then, or a batch whose size varies.
class LeakFinder {
 public:
  explicit LeakFinder(std::span<const Step> steps);

  void Add(const MemoryLevel& level);
  Leaks Finish() &&;

 private:
  // The latest run of new highs in one quantity. A fall below the high before the last ends a run.
  struct Climb {
    uint64_t high = 0;
    uint64_t previous_high = 0;
    size_t highs = 0;
    size_t first_mark = 0;
    size_t last_mark = 0;
    uint64_t first_bytes = 0;
    uint64_t last_bytes = 0;

    void Add(size_t mark, uint64_t value, uint64_t bytes);
    bool GoesOn(size_t least_highs, size_t mark) const;
  };
  struct Group {
    uint64_t blocks = 0;
    uint64_t bytes = 0;
    bool changed = false;  // Since the last mark.
    Climb of_blocks;
    Climb of_bytes;
  };
  using Key = std::tuple<uint32_t, profile::StringId, profile::FrameId>;

  void Change(const Block& block, int sign);
  void PassMarks(int64_t time);
  std::optional<Leak> Judge(const Key& key, const Group& group) const;

  std::span<const Step> steps_;  // Mark 0 is the start of the first, and mark n the end of the nth.
  size_t next_mark_ = 0;
  std::map<Key, Group> groups_;
  std::map<uint32_t, Group> devices_;  // For growth that is spread over ever new tags or stacks.
  std::vector<Group*> changed_;
};

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_LEAKS_H_
