// What an allocation asks for.
#ifndef TARN_ALLOCATOR_POLICY_REQUEST_H_
#define TARN_ALLOCATOR_POLICY_REQUEST_H_

#include <cstdint>

#include "allocator/heap/block.h"
#include "allocator/policy/tuning.h"

namespace tarn {

// No request is larger; it keeps rounding from overflowing.
inline constexpr Bytes kLargestRequest = GiB(1 << 16);

// Which free blocks a request may take. Each allows what the one before does.
enum class Fit : uint8_t {
  kSnug,
  kAnySize,   // Also one of a smaller class, or a much larger one that the pool would keep whole.
  kAnyClass,  // Also one of a larger class, whose page the block may then pin.
};

enum class Contents : uint8_t { kAny, kZero };

struct Request {
  // The largest whose pages it may have.
  SizeClass largest_class() const {
    return fit == Fit::kAnyClass ? SizeClass::kLarge : ClassOf(span);
  }

  Bytes size;
  Bytes span;  // Once its pool is known: with any guard bytes, and rounded up.
  Label label{};
  Word word{};
  Contents contents = Contents::kAny;
  Fit fit = Fit::kSnug;
};

// While there is room, a miss looks at a bounded number of blocks and streams. Before failing, at
// all of them.
enum class Effort : uint8_t { kBounded, kFull };

inline size_t BlocksFor(Effort effort) {
  return effort == Effort::kFull ? SIZE_MAX : kTuning.blocks_per_search;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_REQUEST_H_
