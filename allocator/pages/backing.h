// How a pool gets its memory from the driver.
#ifndef TARN_ALLOCATOR_PAGES_BACKING_H_
#define TARN_ALLOCATOR_PAGES_BACKING_H_

#include <cstdint>

namespace tarn {

// docs/pools.md describes each.
enum class Backing : uint8_t { kAuto, kMapped, kPlain, kSeparate, kWhole };
enum class Place : uint8_t { kDevice, kHost, kOverflow };
enum class MovePolicy : uint8_t { kOn, kOff };

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_BACKING_H_
