// What the parts of a random program have in common.
#ifndef TARN_TESTS_MODEL_STAGE_H_
#define TARN_TESTS_MODEL_STAGE_H_

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "allocator/base/locks.h"
#include "tests/support/world/world.h"

namespace tarn::test_support {

// Gives the same numbers with every standard library, which the distributions do not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  uint64_t Next() { return engine_(); }
  uint64_t Below(uint64_t bound) { return Next() % bound; }
  bool OneIn(uint64_t count) { return Below(count) == 0; }

 private:
  std::mt19937_64 engine_;
};

// What the actors of one device share.
struct Stage {
  DeviceId device{};
  Bytes room;                   // For the default pool, whatever the side pool holds.
  Pool* side_pool = nullptr;    // Has a limit that requests often exceed.
  bool sole_actor = false;      // If so, the actor can tell when an allocation must succeed.
  Pool* shared_pool = nullptr;  // For graphs, or null if there are to be none.
  Pool* host_pool = nullptr;    // Null if there is to be no pinned memory.
  bool shares_thread = false;   // Whether its actors take turns on one.
  bool announce = false;        // Whether captures are announced to the allocator.
  bool failures = false;        // Whether driver calls are made to fail.
  bool mapped_only = true;      // Other memory is given back by calls that have no time-out.
  bool times_out = true;
  std::optional<Options> pausing;  // Of the pool that each actor pauses, if any.
  Mutex mutex;
  // Blocks on their way between actors. Their uses are all ordered on the legacy stream.
  std::vector<Range> passed TARN_GUARDED_BY(mutex);
};

// What the injected failures return, half of the time. The rest are out of memory.
inline constexpr Code kInjected = Code::kUnknown;

inline void ExpectFairRefusal(const Stage& stage, const Status& status) {
  if (stage.failures && status.code() == kInjected) return;
  if (status.code() == Code::kTimeout) return;
  EXPECT_EQ(status.code(), Code::kOutOfMemory) << status.message();
}

}  // namespace tarn::test_support

#endif  // TARN_TESTS_MODEL_STAGE_H_
