#include "allocator/pool/streams/cache.h"

#include <algorithm>
#include <utility>

namespace tarn {

Address Cache::AllocateRegion(const Order& order, const Extent& extent) {
  return Enlist(heap_.AddLive(extent), order);
}

Address Cache::AllocateInView(const Order& order, Address start, View& view,
                              std::vector<Extent> pieces) {
  const Epoch last_use = std::ranges::max(pieces, {}, &Extent::epoch).epoch;
  annotations_[start] = {.uses = {}, .view = &view, .pieces = std::move(pieces)};
  Block* const block = heap_.NewOutsider({start, order.span}, last_use);
  Enlist(block, order);
  block->annotated = true;
  return start;
}

std::optional<Detached> Cache::Detach(Address start) {
  Block** const link = live_.Find(start);
  if (*link == nullptr) return std::nullopt;
  Block* const block = Delist(link);
  Annotation annotation;
  if (block->annotated) annotation = std::move(annotations_.extract(start).mapped());
  Detached detached{
      tag_.pool,       InfoOf(*block), std::move(annotation.pieces), std::move(annotation.uses),
      annotation.view, block->epoch};
  if (detached.view != nullptr) {
    heap_.DeleteOutsider(block);
  } else {
    detached.extents.push_back(heap_.RemoveLive(block));
  }
  return detached;
}

bool Cache::AddUse(Address start, const Use& use) {
  Block* const block = *live_.Find(start);
  if (block == nullptr) return false;
  std::vector<Use>& uses = annotations_[start].uses;
  block->annotated = true;
  if (std::ranges::find(uses, use) == uses.end()) uses.push_back(use);
  return true;
}

bool Cache::SetLastUse(Address start, Epoch epoch) {
  Block* const block = *live_.Find(start);
  if (block != nullptr) block->epoch = epoch;
  return block != nullptr;
}

bool Cache::MayCollect() {
  if (!collections_.Affords(kAllocationsPerCollection, counters_.allocations)) return false;
  collections_.Spend(kAllocationsPerCollection);
  return true;
}

void Cache::CheckInvariants() const {
  heap_.CheckInvariants();
  Bytes allocated;
  Bytes requested;
  size_t annotated = 0;
  live_.ForEach([&](const Block& block) {
    TARN_CHECK(block.state == Block::State::kLive);
    TARN_CHECK(block.size >= block.requested);
    TARN_CHECK(block.annotated == annotations_.contains(block.start));
    allocated += block.size;
    requested += block.requested;
    annotated += block.annotated ? 1 : 0;
  });
  TARN_CHECK(allocated == allocated_ && requested == counters_.live);
  TARN_CHECK(annotated == annotations_.size());
}

}  // namespace tarn
