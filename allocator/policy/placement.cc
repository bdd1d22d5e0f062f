#include "allocator/policy/placement.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>

namespace tarn {

std::optional<Growth> PlanGrowth(const PageTable& table, const Heap& heap, Bytes size,
                                 Bytes granularity) {
  std::optional<Growth> best;
  table.gaps().ForEachFree(granularity, [&](const Block& gap) {
    if (ClassOf(gap.region) != ClassOf(size)) return true;
    const Bytes lacking = Excess(size, heap.FreeAt(gap.region, gap.start));
    if (lacking > gap.size + heap.FreeAt(gap.region, gap.end())) return true;
    const Bytes growth = std::clamp(RoundUp(lacking, granularity), granularity, gap.size);
    if (!best || std::tie(growth, gap.start) < std::tie(best->range.size, best->range.start)) {
      best = Growth{{gap.start, growth}, gap.region};
    }
    return true;
  });
  return best;
}

std::optional<Growth> PlanGrowth(const PageTable& table, Bytes size, SizeClass size_class) {
  const Block* const gap = table.gaps().Find(size, size_class, Heap::Search::kExhaustive);
  if (gap == nullptr) return std::nullopt;
  return Growth{{gap->start, size}, gap->region};
}

Move PlanMove(const PageTable& table, const LargeBlocks& free, Bytes size) {
  std::vector<Range> runs;
  Bytes whole;
  Range lead;   // The most free bytes that end a page which is not free,
  Range trail;  // and the most that start one.
  for (const Block* block : free.blocks()) {
    const std::optional<Range> pages = table.WholePages(block->range());
    if (!pages) continue;
    if (pages->size) runs.push_back(*pages);
    whole += pages->size;
    lead =
        std::ranges::max(lead, Range{block->start, pages->start - block->start}, {}, &Range::size);
    trail =
        std::ranges::max(trail, Range{pages->end(), block->end() - pages->end()}, {}, &Range::size);
  }
  // Few pieces, of whole pages, are the likeliest to be free together again.
  std::ranges::stable_sort(runs, std::greater(), &Range::size);
  if (whole < size && lead.size) runs.insert(runs.begin(), lead);
  if (trail.size) runs.push_back(trail);

  Move move{.pieces = {}, .pages = 0, .shortfall = size};
  for (const Range& run : runs) {
    if (!move.shortfall) break;
    Address end = run.start;
    for (; end < run.end() && end - run.start < move.shortfall; ++move.pages) {
      end = std::min(table.PageAt(end).end(), run.end());
    }
    move.pieces.push_back({run.start, end - run.start});
    move.shortfall = Excess(move.shortfall, end - run.start);
  }
  return move;
}

std::optional<Extension> PlanExtension(const Heap& heap, const Heap& spare, Bytes size,
                                       Bytes smallest) {
  const auto spare_at = [&](RegionId region, Address edge) {
    const Bytes free = spare.FreeAt(region, edge);
    return free >= smallest ? free : Bytes();
  };
  std::optional<Extension> best;
  heap.ForEachFree(size / 8, [&](const Block& block) {
    const Bytes lacking = Excess(size, block.size);
    if (ClassOf(block.region) != ClassOf(size) || (best && best->size <= lacking)) return true;
    const Bytes above = std::min(lacking, spare_at(block.region, block.end()));
    const Bytes below = lacking - above;
    if (below > spare_at(block.region, block.start)) return true;
    best = {.pieces = {}, .size = lacking};
    if (below) best->pieces.push_back({block.start - below, below});
    if (above) best->pieces.push_back({block.end(), above});
    return true;
  });
  return best;
}

std::vector<Page> PlanRelease(const PageTable& table, const LargeBlocks& free, Bytes size) {
  std::vector<Page> chosen;
  for (const Block* block : std::views::reverse(free.blocks())) {
    const Range whole = table.WholePages(block->range()).value_or(Range());
    if (!whole.size) continue;
    const std::vector<Page> pages = table.Overlapping(whole);
    for (const Page& page : std::views::reverse(pages)) {
      if (!size) return chosen;
      chosen.push_back(page);
      size = Excess(size, page.home.size);
    }
  }
  return chosen;
}

}  // namespace tarn
