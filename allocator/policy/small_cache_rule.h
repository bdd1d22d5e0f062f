// Decides whether a stream keeps its few free bytes when another comes looking.
#ifndef TARN_ALLOCATOR_POLICY_SMALL_CACHE_RULE_H_
#define TARN_ALLOCATOR_POLICY_SMALL_CACHE_RULE_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "allocator/policy/tuning.h"

namespace tarn {

// A stream that loses the holes between its small blocks soon misses, and takes another's. Many
// such streams can go on so for ever, in a pool that one more page would have calmed. So a stream
// that has gone on allocating through several looks keeps a little, until it falls silent.
class SmallCacheRule {
 public:
  // Call it once for each look. `allocations` is the stream's count so far.
  bool Covers(Bytes free, Bytes allocated, uint64_t allocations) {
    if (std::exchange(allocations_, allocations) != allocations) {
      active_looks_ = std::min(active_looks_ + 1, kTuning.looks_until_active);
      silent_looks_ = 0;
    } else if (++silent_looks_ == kTuning.looks_until_silent) {
      active_looks_ = 0;
    }
    return active_looks_ == kTuning.looks_until_active &&
           free <= kTuning.kept_by_active_stream + allocated / kTuning.kept_divisor;
  }

 private:
  uint64_t allocations_ = 0;
  uint32_t active_looks_ = 0;
  uint32_t silent_looks_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_SMALL_CACHE_RULE_H_
