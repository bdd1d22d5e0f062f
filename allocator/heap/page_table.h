// Which of a pool's addresses have physical pages behind them.
#ifndef TARN_ALLOCATOR_HEAP_PAGE_TABLE_H_
#define TARN_ALLOCATOR_HEAP_PAGE_TABLE_H_

#include <cstdint>
#include <map>
#include <vector>

#include "allocator/heap/heap.h"

namespace tarn {

// A physical page at its home address, where it stays until it is released.
struct Page {
  Range home;
  RegionId region{};
  uint64_t handle = 0;
};

// Invariant: pages and gaps together tile the regions. Not thread-safe.
class PageTable {
 public:
  // The region starts as one gap.
  RegionId AddRegion(Range range);
  // The region is one gap.
  void RemoveRegion(RegionId region);
  const std::map<RegionId, Range>& regions() const { return regions_; }

  // `page.home` lies in a gap.
  void Insert(const Page& page);
  void Erase(Address home);

  // The part of `range` that whole pages make up, which may be empty. All of `range` has pages.
  Range WholePages(Range range) const;
  // The pages that overlap `range`, in address order. All of `range` has pages.
  std::vector<Page> Overlapping(Range range) const;

  const std::map<Address, Page>& pages() const { return pages_; }
  // Its free blocks are the addresses with no page.
  const Heap& gaps() const { return gaps_; }
  Bytes mapped() const { return mapped_; }

  void CheckInvariants() const;

 private:
  void CutGap(Range range);

  std::map<RegionId, Range> regions_;
  uint32_t regions_added_ = 0;
  std::map<Address, Page> pages_;
  Heap gaps_;
  Bytes mapped_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_PAGE_TABLE_H_
