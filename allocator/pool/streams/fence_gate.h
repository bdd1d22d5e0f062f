// Decides which frees are followed by a fence.
#ifndef TARN_ALLOCATOR_POOL_STREAMS_FENCE_GATE_H_
#define TARN_ALLOCATOR_POOL_STREAMS_FENCE_GATE_H_

#include <algorithm>
#include <cstdint>

#include "allocator/base/units.h"

namespace tarn {

// A fence costs more than the rest of a free, and only serves to pass memory to another stream.
// So the gate opens for a number of frees whenever another stream has looked for memory, and
// streams that live on their own blocks soon record none. Safety never depends on the gate:
// unfenced bytes just stay with their stream.
class FenceGate {
 public:
  bool is_open() const { return remaining_ != 0; }

  void Open() { remaining_ = length_; }
  // The bytes that may stay unfenced while the gate is open.
  void SetBound(Bytes bound) { bound_ = bound; }
  Bytes bound() const { return bound_; }

  // The gate closed before the next stream came looking.
  void Lengthen() { length_ = std::min(length_ * 4, kLongest); }

  // Requires is_open(). A stream that has freed its last block may never call again.
  bool WantsFence(Bytes unfenced, bool was_last_block) {
    --remaining_;
    unfenced_ += unfenced;
    if (unfenced_ <= bound_ && !was_last_block) return false;
    unfenced_ = Bytes();
    return true;
  }

 private:
  static constexpr uint32_t kLongest = 1 << 18;

  uint32_t remaining_ = 0;
  uint32_t length_ = 1 << 12;
  Bytes unfenced_;
  Bytes bound_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_STREAMS_FENCE_GATE_H_
