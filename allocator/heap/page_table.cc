#include "allocator/heap/page_table.h"

#include <iterator>

#include "allocator/base/status.h"

namespace tarn {

RegionId PageTable::AddRegion(Range range) {
  const RegionId region{regions_added_++};
  regions_.emplace(region, range);
  gaps_.Add({range, region});
  return region;
}

void PageTable::RemoveRegion(RegionId region) { CutGap(regions_.extract(region).mapped()); }

void PageTable::CutGap(Range range) {
  Block* gap = nullptr;
  gaps_.ForEachFree(range.size, [&](Block& block) {
    if (block.range().Contains(range.start)) gap = &block;
    return gap == nullptr;
  });
  TARN_CHECK(gap != nullptr);
  gaps_.Remove(gap, range);
}

void PageTable::Insert(const Page& page) {
  CutGap(page.home);
  pages_.emplace(page.home.start, page);
  mapped_ += page.home.size;
}

void PageTable::Erase(Address home) {
  const Page page = pages_.extract(home).mapped();
  gaps_.Add({page.home, page.region});
  mapped_ -= page.home.size;
}

Range PageTable::WholePages(Range range) const {
  const auto first = pages_.lower_bound(range.start);
  if (first == pages_.end() || first->second.home.end() > range.end()) return {};
  const Range last = std::prev(pages_.lower_bound(range.end()))->second.home;
  return {first->first, (last.end() == range.end() ? last.end() : last.start) - first->first};
}

std::vector<Page> PageTable::Overlapping(Range range) const {
  std::vector<Page> pages;
  auto page = std::prev(pages_.upper_bound(range.start));
  for (; page != pages_.end() && page->first < range.end(); ++page) pages.push_back(page->second);
  return pages;
}

void PageTable::CheckInvariants() const {
  gaps_.CheckInvariants();
  Bytes mapped;
  Address end;
  for (const auto& [start, page] : pages_) {
    TARN_CHECK(end <= start && regions_.at(page.region).Contains(start));
    end = page.home.end();
    mapped += page.home.size;
  }
  Bytes reserved;
  for (const auto& [region, range] : regions_) reserved += range.size;
  TARN_CHECK(mapped == mapped_ && mapped + gaps_.free_bytes() == reserved);
}

}  // namespace tarn
