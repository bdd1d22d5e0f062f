#include "allocator/heap/placement.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>

namespace tarn {

std::optional<Growth> PlanGrowth(const PageTable& table, const Heap& heap, Bytes size,
                                 Bytes granularity) {
  std::optional<Growth> best;
  table.gaps().ForEachFree(granularity, [&](const Block& gap) {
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

std::optional<Growth> PlanGrowth(const PageTable& table, Bytes size) {
  const Block* const gap = table.gaps().Find(size, Heap::Search::kExhaustive);
  if (gap == nullptr) return std::nullopt;
  return Growth{{gap->start, size}, gap->region};
}

Move PlanMove(const PageTable& table, const LargeBlocks& free, Bytes size) {
  struct Run {
    Range pages;
    Bytes lead;  // Free bytes before the first whole page.
  };
  std::vector<Run> runs;
  Bytes whole;
  for (const Block* block : free.blocks()) {
    const Range pages = table.WholePages(block->range());
    if (pages.size) runs.push_back({pages, pages.start - block->start});
    whole += pages.size;
  }
  // Few pieces, of whole pages, are the likeliest to be free together again.
  std::ranges::stable_sort(runs, std::greater(), [](const Run& run) { return run.pages.size; });
  if (!runs.empty() && whole < size) {
    // Only the first piece can start inside a page, so the run that gains most by it goes first.
    const auto first = std::ranges::max_element(runs, {}, &Run::lead);
    first->pages = {first->pages.start - first->lead, first->pages.size + first->lead};
    std::rotate(runs.begin(), first, first + 1);
  }

  Move move{.pieces = {}, .pages = 0, .shortfall = size};
  for (const Run& run : runs) {
    if (!move.shortfall) break;
    const Address start = run.pages.start;
    const std::vector<Page> pages =
        table.Overlapping({start, std::min(run.pages.size, move.shortfall)});
    move.pieces.push_back({start, pages.back().home.end() - start});
    move.pages += pages.size();
    move.shortfall = Excess(move.shortfall, move.pieces.back().size);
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
    if (best && best->size <= lacking) return true;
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
    const Range whole = table.WholePages(block->range());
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

// A page costs about 45 microseconds whatever its size, which asks for large pages. But only a
// wholly free page can move or be released, so each hole strands about one page.
Bytes PageSizeFor(Bytes request, Bytes reserved, Bytes room, Bytes granularity) {
  constexpr Bytes kLargest = MiB(128);
  // Blocks like this request should span several pages, once the device is filling up.
  const Bytes by_request = reserved < room / 4 ? request : request / 4;
  // A hole should strand little of the pool, and a large block should be quick to move.
  const Bytes by_pool = std::max((reserved + request) / 64, request / 12);
  const Bytes size = std::min({by_request, by_pool, room / 512, kLargest});
  return std::max(RoundDown(size, granularity), granularity);
}

}  // namespace tarn
