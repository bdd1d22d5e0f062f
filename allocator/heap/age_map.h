// When each stretch of addresses was last in use.
#ifndef TARN_ALLOCATOR_HEAP_AGE_MAP_H_
#define TARN_ALLOCATOR_HEAP_AGE_MAP_H_

#include <algorithm>
#include <array>
#include <bit>

#include "allocator/heap/block.h"

namespace tarn {

// Free blocks forget most of their bytes' ages as they merge. This keeps an upper bound for each
// granule. Granules that lie kGranules apart share an entry, which only makes the bound later.
class AgeMap {
 public:
  // `granule` is a power of two.
  explicit AgeMap(Bytes granule) : shift_(std::countr_zero(granule.count())) {}

  Bytes granule() const { return Bytes(uint64_t{1} << shift_); }
  Address GranuleStart(Address address) const { return Address(Index(address) << shift_); }

  // `range` is not empty.
  [[gnu::noinline]] void Stamp(Range range, Epoch epoch) {
    const uint64_t first = Index(range.start);
    const uint64_t last = (range.end().value() - 1) >> shift_;
    for (uint64_t index = first; index <= std::min(last, first + kGranules); ++index) {
      Epoch& latest = latest_[index % kGranules];
      latest = std::max(latest, epoch);
    }
  }
  // No earlier than any stamp on the granule of `address`.
  Epoch LatestAt(Address address) const { return latest_[Index(address) % kGranules]; }

 private:
  static constexpr uint64_t kGranules = 4096;

  uint64_t Index(Address address) const { return address.value() >> shift_; }

  const int shift_;
  std::array<Epoch, kGranules> latest_{};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_AGE_MAP_H_
