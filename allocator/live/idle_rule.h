// Decides when a pool gives back pages under the option `idle`.
#ifndef TARN_ALLOCATOR_LIVE_IDLE_RULE_H_
#define TARN_ALLOCATOR_LIVE_IDLE_RULE_H_

#include <chrono>
#include <deque>
#include <map>
#include <optional>

#include "allocator/pool/pool.h"

namespace tarn::live {

// Pages have no times of their own, since a cache hit would have to write them. But a free block
// has the epoch of its last use, so one that is no newer than its stream's last look has lain
// unused since. The pool keeps the most that it has otherwise needed within the idle time.
//
// For one pool. Not thread-safe.
class IdleRule {
 public:
  // It polls the streams' events, and gives the bytes to trim the pool to, if a trim is due.
  std::optional<Bytes> Look(Pool& pool, Duration now, Duration idle);

  // Whether the pool was silent at that look, with bytes that only a fence of its context can free.
  bool wants_fence() const { return wants_fence_; }

 private:
  struct Need {
    Duration until{};  // The look after the one that found it.
    Bytes bytes;
  };

  Bytes FindNeed(Pool& pool);

  std::map<const Shard*, Epoch> finished_;  // At the last look.
  uint64_t allocations_ = 0;
  Bytes reserved_;
  std::deque<Need> needs_;  // Later ones are smaller.
  bool wants_fence_ = false;
  Bytes trimmed_to_ = Bytes::Max();
};

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_IDLE_RULE_H_
