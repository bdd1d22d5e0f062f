#include "allocator/heap/page_table.h"

#include <iterator>
#include <utility>

#include "allocator/base/status.h"

namespace tarn {

RegionId PageTable::AddRegion(Range range, SizeClass size_class) {
  const RegionId region = MakeRegionId(regions_added_++, size_class);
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
  has_ties_ |= page.is_tied;
}

void PageTable::Erase(Address home) {
  const Page page = pages_.extract(home).mapped();
  gaps_.Add({page.home, page.region});
  mapped_ -= page.home.size;
}

void PageTable::UntieAll() {
  if (!std::exchange(has_ties_, false)) return;
  for (auto& [start, page] : pages_) page.is_tied = false;
}

void PageTable::Join(Range range) {
  pages_.at(range.start).home = range;
  pages_.erase(pages_.upper_bound(range.start), pages_.lower_bound(range.end()));
}

Range PageTable::PageAt(Address address) const {
  auto next = pages_.upper_bound(address);
  auto first = std::prev(next);
  while (first->second.is_tied) --first;
  while (next != pages_.end() && next->second.is_tied) ++next;
  return {first->first, std::prev(next)->second.home.end() - first->first};
}

std::optional<Range> PageTable::WholePages(Range range) const {
  const Range first = PageAt(range.start);
  const Range last = PageAt(range.end() - Bytes(1));
  const Address start = first.start == range.start ? first.start : first.end();
  const Address end = last.end() == range.end() ? last.end() : last.start;
  return start <= end ? std::optional(Range{start, end - start}) : std::nullopt;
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
