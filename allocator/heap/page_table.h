// Which of a pool's addresses have physical pages behind them.
#ifndef TARN_ALLOCATOR_HEAP_PAGE_TABLE_H_
#define TARN_ALLOCATOR_HEAP_PAGE_TABLE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "allocator/heap/heap.h"

namespace tarn {

// A physical page at its home address, where it stays until it is released.
struct Page {
  Range home;
  RegionId region{};
  uint64_t handle = 0;  // Of a mapped page. Zero while it is paused, and so is nowhere.
  // Plans treat it and the page before it as one. A pool makes smaller pages under a limit, yet has
  // to decide as it would without one until the limit is reached.
  bool is_tied = false;
};

// Invariant: pages and gaps together tile the regions. Not thread-safe.
class PageTable {
 public:
  // The region starts as one gap.
  RegionId AddRegion(Range range, SizeClass size_class);
  // The region is one gap.
  void RemoveRegion(RegionId region);
  const std::map<RegionId, Range>& regions() const { return regions_; }

  // `page.home` lies in a gap.
  void Insert(const Page& page);
  void Erase(Address home);
  void UntieAll();
  void SetHandle(Address home, uint64_t handle) { pages_.at(home).handle = handle; }
  // Makes one page of those that tile `range`, which are paused and untied.
  void Join(Range range);

  // These two count tied pages as one.
  // The page that holds `address`, which has one.
  Range PageAt(Address address) const;
  // From the first page boundary in `range` to the last, or nothing if it lies inside one page. All
  // of `range` has pages.
  std::optional<Range> WholePages(Range range) const;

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
  bool has_ties_ = false;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_PAGE_TABLE_H_
