// Decides how much memory passes between streams, and when.
#ifndef TARN_ALLOCATOR_POLICY_HANDOVER_H_
#define TARN_ALLOCATOR_POLICY_HANDOVER_H_

#include <algorithm>
#include <cstddef>

#include "allocator/policy/tuning.h"

namespace tarn {

inline bool AreFew(size_t streams) { return streams < kTuning.few_streams; }

// The bytes that each stream may leave unfenced.
inline Bytes UnfencedBound(Bytes reserved, size_t streams) {
  return reserved / (kTuning.unfenced_divisor * (streams + 1));
}

// Whether, in a contended pool, a request is better made of its stream's own free bytes.
inline bool IsWorthGathering(Bytes span, Bytes own_free) {
  return span >= kTuning.least_gathered && own_free * 2 > span;
}

// Free bytes that a collection had to leave with their streams.
struct Uncollected {
  Bytes unfinished;
  Bytes lagging;  // The part of that which is behind a fence.
};

// For how many collections that makes the pool contended.
inline unsigned ContendedFor(const Uncollected& left, Bytes reserved) {
  const Bytes much = reserved / kTuning.contended_divisor;
  return left.unfinished <= much ? 0 : left.lagging > much ? kTuning.contended_collections : 1;
}

struct TakeFacts {
  Bytes held;  // By the requester's stream.
  size_t streams = 0;
  bool is_contended = false;
  bool took_much_lately = false;
};

// Whether a stream takes no more settled memory than it needs. Bytes that it touches are lost to
// the others for as long as the device lags behind it, and of many streams, few are collected from
// at a time.
inline bool IsFrugal(const TakeFacts& facts) {
  return facts.is_contended || facts.took_much_lately || !AreFew(facts.streams);
}

// How much it takes of the settled `block` that fits `span`.
inline Bytes BytesToTake(Bytes span, Bytes block, const TakeFacts& facts) {
  if (span >= kTuning.least_taken) return IsFrugal(facts) ? span : block;
  const Bytes share =
      AreFew(facts.streams) ? kTuning.least_taken : std::min(facts.held, kTuning.least_taken);
  return std::clamp(share, span, block);
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_HANDOVER_H_
