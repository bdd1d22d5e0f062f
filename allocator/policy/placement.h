// Plans for a request that no free block fits: where to grow, or which idle bytes to take or move.
#ifndef TARN_ALLOCATOR_POLICY_PLACEMENT_H_
#define TARN_ALLOCATOR_POLICY_PLACEMENT_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "allocator/heap/heap.h"
#include "allocator/heap/large_blocks.h"
#include "allocator/heap/page_table.h"

namespace tarn {

struct Growth {
  Range range;  // The addresses that need pages.
  RegionId region{};
};

// The least growth that gives `heap` a free block of `size`, if any gap of its class allows one.
std::optional<Growth> PlanGrowth(const PageTable& table, const Heap& heap, Bytes size,
                                 Bytes granularity);

// Growth of `size`, wherever it fits in the regions of a class.
std::optional<Growth> PlanGrowth(const PageTable& table, Bytes size, SizeClass size_class);

// Free bytes that make one block when their pages are mapped side by side.
struct Move {
  // In the order of the new mapping. Only the first may start inside a page, and the last end in
  // one.
  std::vector<Range> pieces;
  size_t pages = 0;  // Those that are tied count as one.
  Bytes shortfall;   // What the pieces lack of the size asked for.
};

Move PlanMove(const PageTable& table, const LargeBlocks& free, Bytes size);

// Free bytes of another heap, on one or both sides of a free block.
struct Extension {
  std::vector<Range> pieces;
  Bytes size;
};

// The least of `spare` that gives `heap` a free block of `size`, if a large one has such
// neighbours. Those under `smallest` do not count.
std::optional<Extension> PlanExtension(const Heap& heap, const Heap& spare, Bytes size,
                                       Bytes smallest);

// Wholly free pages that come to at least `size` if they can, from the highest address down.
std::vector<Page> PlanRelease(const PageTable& table, const LargeBlocks& free, Bytes size);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_PLACEMENT_H_
