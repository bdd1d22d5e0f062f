#include "allocator/policy/supply.h"

#include <algorithm>
#include <utility>

namespace tarn {
namespace {

// Whether an allocation of the driver's lies idle that is too small for `span`, but not by half.
bool IsOutgrown(const PageTable& table, const Heap& heap, Bytes span) {
  bool found = false;
  heap.ForEachFree(span / 2, [&](const Block& block) {
    found = block.size >= span / 2 && block.size < span &&
            block.range() == table.regions().at(block.region);
    return !found;
  });
  return found;
}

// Pinned allocations never merge, and releasing one waits for the device. So where sizes creep up,
// they go by powers of two, or each new size would leave another one idle.
Bytes GrowthAlone(Bytes span, const SupplyFacts& facts, const PageTable& table, const Heap& own) {
  const bool may_go_ahead =
      facts.growth_ahead && facts.effort == Effort::kBounded && facts.growth_ahead <= facts.room;
  return may_go_ahead && IsOutgrown(table, own, span) ? facts.growth_ahead : facts.growth_alone;
}

}  // namespace

SupplyPlan PlanSupply(const Request& request, const SupplyFacts& facts, const PageTable& table,
                      Heap& own) {
  // Until the room runs out it changes no decision, so that a program which needs N bytes with no
  // limit needs no more under a limit of N.
  const bool heeds_room = facts.effort == Effort::kFull;
  const Bytes room = heeds_room ? facts.room : Bytes::Max();
  const Bytes most = facts.reserved + facts.available;

  GrowthPlan growth{.size_class = ClassOf(request.span)};
  growth.place = PlanGrowth(table, own, request.span, facts.granularity);
  growth.size =
      growth.place ? growth.place->range.size : GrowthAlone(request.span, facts, table, own);
  growth.page_size = PageSizeFor(request.span, facts, std::min(most, facts.limit));
  growth.tied_size = heeds_room ? growth.page_size : PageSizeFor(request.span, facts, most);
  const Bytes slack = Excess(facts.demand + facts.demand / kTuning.slack_divisor, facts.reserved);
  if (!facts.may_move || growth.size <= std::min(slack, room)) return {.growth = growth};

  Move move =
      PlanMove(table, MovableBlocks(own, request, facts.breadth, facts.granularity), request.span);
  const Bytes shortfall = RoundUp(move.shortfall, facts.granularity);
  const Bytes saving = Excess(growth.size, shortfall);
  uint64_t price = 0;
  if (!saving || growth.size <= room) {
    price = move.pages + shortfall.count() / growth.tied_size.count();
    if (saving <= facts.reserved / kTuning.least_saving_divisor || price > facts.move_credit) {
      return {.growth = growth};
    }
  }
  if (!shortfall) return {std::move(move), price};
  growth.size = shortfall;
  growth.place.reset();
  return {.growth = growth};
}

GatherPlan PlanGather(const Request& request, const SupplyFacts& facts, const PageTable& table,
                      Heap& own, Heap& settled) {
  const auto plan = [&](Heap& heap, Bytes size) {
    return PlanMove(table, MovableBlocks(heap, request, facts.breadth, facts.granularity), size);
  };
  const Move move = plan(own, request.span);
  const std::optional<Extension> beside =
      PlanExtension(own, settled, request.span, facts.granularity);
  const Bytes spared = Excess(beside ? beside->size : request.span, move.shortfall);
  if (move.shortfall * 2 > request.span || spared < kTuning.least_spared_by_page * move.pages ||
      facts.move_credit < move.pages + kTuning.move_credit_kept) {
    return {beside.value_or(Extension()).pieces};
  }
  return {move.shortfall ? plan(settled, move.shortfall).pieces : std::vector<Range>(), true};
}

// No page is larger than the growth that makes it either, which bounds those of small classes.
Bytes PageSizeFor(Bytes span, const SupplyFacts& facts, Bytes most) {
  const Bytes by_use =
      std::max((facts.held + span) / kTuning.pages_per_cache, span / kTuning.pages_per_request);
  const Bytes largest =
      facts.reserved + span > most / 2 ? kTuning.largest_late_page : kTuning.largest_page;
  const Bytes size = std::min({by_use, (facts.held + span) / kTuning.least_pages_per_cache, largest,
                               most / kTuning.least_pages_per_room});
  return std::max(RoundDown(size, facts.granularity), facts.granularity);
}

}  // namespace tarn
