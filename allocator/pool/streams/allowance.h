// Decides whether a stream keeps its few free bytes when another comes looking.
#ifndef TARN_ALLOCATOR_POOL_STREAMS_ALLOWANCE_H_
#define TARN_ALLOCATOR_POOL_STREAMS_ALLOWANCE_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "allocator/base/units.h"

namespace tarn {

// A stream that loses the holes between its small blocks soon misses, and takes another's. Many
// such streams can go on so for ever, in a pool that one more page would have calmed. So a stream
// that has gone on allocating through several looks keeps a little, until it falls silent.
class Allowance {
 public:
  // Call it once for each look. `allocations` is the stream's count so far.
  bool Covers(Bytes free, uint64_t allocations) {
    if (std::exchange(allocations_, allocations) != allocations) {
      active_looks_ = std::min(active_looks_ + 1, kActiveLooks);
      silent_looks_ = 0;
    } else if (++silent_looks_ == kSilentLooks) {
      active_looks_ = 0;
    }
    return active_looks_ == kActiveLooks && free <= kMost;
  }

 private:
  static constexpr Bytes kMost = MiB(2);
  static constexpr uint32_t kActiveLooks = 8;
  static constexpr uint32_t kSilentLooks = 64;

  uint64_t allocations_ = 0;
  uint32_t active_looks_ = 0;
  uint32_t silent_looks_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_STREAMS_ALLOWANCE_H_
