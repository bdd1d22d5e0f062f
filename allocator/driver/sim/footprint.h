// Physical bytes, whatever addresses they are mapped at.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_FOOTPRINT_H_
#define TARN_ALLOCATOR_DRIVER_SIM_FOOTPRINT_H_

#include <cstdint>
#include <vector>

namespace tarn::sim {

// The physical bytes [start, end). No two pages or plain allocations ever have the same numbers.
struct Extent {
  uint64_t start = 0;
  uint64_t end = 0;

  bool operator==(const Extent&) const = default;
};

// The bytes behind a range of addresses, sorted by start.
using Footprint = std::vector<Extent>;

inline bool Overlap(const Footprint& first, const Footprint& second) {
  auto a = first.begin();
  auto b = second.begin();
  while (a != first.end() && b != second.end()) {
    if (a->end <= b->start) {
      ++a;
    } else if (b->end <= a->start) {
      ++b;
    } else {
      return true;
    }
  }
  return false;
}

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_FOOTPRINT_H_
