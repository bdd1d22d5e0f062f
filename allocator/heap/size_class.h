// Which blocks may share a page.
#ifndef TARN_ALLOCATOR_HEAP_SIZE_CLASS_H_
#define TARN_ALLOCATOR_HEAP_SIZE_CLASS_H_

#include <cstddef>
#include <cstdint>

#include "allocator/base/units.h"

namespace tarn {

// A page cannot be split, so a live block keeps the rest of its first and last page from the
// driver. Each class therefore has regions of its own, with pages that suit its blocks. A block may
// borrow the pages of a smaller class, but those of a larger one only as a last resort.
enum class SizeClass : uint8_t { kSmall, kMedium, kLarge };
inline constexpr size_t kSizeClasses = 3;

inline constexpr Bytes kLargestSmall = MiB(1);
// What one class has free is of little use to the others, so a higher bound strands more when a
// growing tensor leaves the class.
inline constexpr Bytes kLargestMedium = MiB(4);

constexpr SizeClass ClassOf(Bytes block) {
  return static_cast<SizeClass>(static_cast<int>(block > kLargestSmall) +
                                static_cast<int>(block > kLargestMedium));
}

// Addresses of different regions never merge, even where they touch.
enum class RegionId : uint32_t {};

// The lowest two bits hold the class.
constexpr RegionId MakeRegionId(uint32_t serial, SizeClass size_class) {
  return RegionId{serial << 2 | static_cast<uint32_t>(size_class)};
}
constexpr SizeClass ClassOf(RegionId region) {
  return static_cast<SizeClass>(static_cast<uint32_t>(region) & 3);
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_SIZE_CLASS_H_
