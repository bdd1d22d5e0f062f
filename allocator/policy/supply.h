// Decides how to make a block that no free block fits: by growing, or by moving pages.
#ifndef TARN_ALLOCATOR_POLICY_SUPPLY_H_
#define TARN_ALLOCATOR_POLICY_SUPPLY_H_

#include <optional>
#include <vector>

#include "allocator/policy/placement.h"
#include "allocator/policy/request.h"

namespace tarn {

struct SupplyFacts {
  Effort effort = Effort::kBounded;
  Effort breadth = Effort::kBounded;  // Of the search for free pages.
  Bytes held;                         // By the requester's stream.
  Bytes reserved;                     // By the pool.
  Bytes demand;                       // The most that was allocated at any miss, with its request.
  Bytes available;                    // From the device.
  Bytes limit = Bytes::Max();
  Bytes room;  // The growth that both of those allow.
  Bytes granularity;
  Bytes growth_alone;  // What the block needs with no help from free neighbours.
  Bytes growth_ahead;  // The same for the next power of two, or 0 if the pool is not pinned.
  bool may_move = false;
  uint64_t move_credit = 0;
};

struct GrowthPlan {
  Bytes size;
  std::optional<Growth> place;  // If it has to be next to a free block.
  SizeClass size_class{};
  Bytes page_size;
  Bytes tied_size;  // What that would be with no limit. New pages are tied into runs of this size.
};

// A move that makes the whole block, or else growth, after which there may be such a move.
struct SupplyPlan {
  std::optional<Move> move;
  uint64_t price = 0;  // In move credit. A move that the lack of room forces is free.
  GrowthPlan growth;
};

// `own` has the requester's free blocks.
SupplyPlan PlanSupply(const Request& request, const SupplyFacts& facts, const PageTable& table,
                      Heap& own);

// Whether a request may be made of moved pages at all. Each use of a view is a miss.
inline bool IsWorthMoving(Bytes span, Bytes reserved, Effort effort) {
  return effort == Effort::kFull || span > reserved / kTuning.least_saving_divisor;
}

// For a contended pool: the fewest settled bytes that make the block with the requester's own.
struct GatherPlan {
  std::vector<Range> from_settled;
  bool moves = false;  // Otherwise they extend a free block, if there are any.
};

GatherPlan PlanGather(const Request& request, const SupplyFacts& facts, const PageTable& table,
                      Heap& own, Heap& settled);

// The largest page to create for `span` in a pool that can come to hold `most`.
Bytes PageSizeFor(Bytes span, const SupplyFacts& facts, Bytes most);

// The free blocks whose pages may make the block.
inline LargeBlocks MovableBlocks(Heap& heap, const Request& request, Effort breadth,
                                 Bytes granularity) {
  return {heap, granularity, request.largest_class(), BlocksFor(breadth)};
}

// All the move credit that a pool has earned.
inline uint64_t MoveIncome(uint64_t pages_created, uint64_t allocations) {
  return pages_created * kTuning.moves_per_new_page + allocations / kTuning.allocations_per_move;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_SUPPLY_H_
