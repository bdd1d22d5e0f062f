// Decides which frees are followed by a fence.
#ifndef TARN_ALLOCATOR_POLICY_FENCE_GATE_H_
#define TARN_ALLOCATOR_POLICY_FENCE_GATE_H_

#include <algorithm>
#include <cstdint>

#include "allocator/policy/tuning.h"

namespace tarn {

// A fence costs more than the rest of a free, and only serves to pass memory to another stream.
// So the gate opens for a number of frees whenever another stream has looked for memory, and
// streams that live on their own blocks soon record none. Safety never depends on the gate:
// unfenced bytes just stay with their stream.
//
// The fences that count are the last before a stream falls silent, since one that goes on calling
// can be asked for another. So a stream that holds more than it has ever been found resting with
// records only a few.
class FenceGate {
 public:
  bool is_open() const { return remaining_ != 0; }

  void Open() { remaining_ = length_; }
  void HoldOpen() { remaining_ = length_ = UINT32_MAX; }
  // The bytes that may stay unfenced while the gate is open.
  void SetBound(Bytes bound) { bound_ = bound; }
  Bytes bound() const { return bound_; }

  // The gate closed before the next stream came looking.
  void Lengthen() { length_ = std::min(length_ * 4, kTuning.longest_fenced_run); }

  // Another stream has come looking, and will now Open the gate, while this one has `live` bytes.
  void NoteRest(Bytes live) {
    if (IsAboveRest(live)) {
      alike_rests_ = 0;
    } else if (remaining_ != length_ && alike_rests_ < kTuning.rests_until_trusted) {
      ++alike_rests_;
    }
    highest_rest_ = std::max(highest_rest_, live);
  }

  // Requires is_open(). `live` is what the free left. A stream with none may never call again.
  bool WantsFence(Bytes unfenced, Bytes live) {
    --remaining_;
    unfenced_ += unfenced;
    const bool is_young = frees_ < kTuning.frees_while_young;
    if (is_young) ++frees_;
    if (unfenced_ <= bound_ && live && !is_young) return false;
    const bool is_at_work = alike_rests_ == kTuning.rests_until_trusted && IsAboveRest(live);
    if (is_at_work && ++skipped_ < kTuning.fences_skipped_at_work) return false;
    skipped_ = 0;
    unfenced_ = Bytes();
    return true;
  }

 private:
  bool IsAboveRest(Bytes live) const { return live > highest_rest_ + bound_; }

  uint32_t remaining_ = 0;
  uint32_t length_ = kTuning.first_fenced_run;
  Bytes unfenced_;
  Bytes bound_;
  Bytes highest_rest_;
  uint16_t alike_rests_ = 0;  // Since the last that was much higher, each after more frees.
  uint16_t skipped_ = 0;
  uint16_t frees_ = 0;  // While it is young.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_FENCE_GATE_H_
