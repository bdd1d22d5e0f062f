#include "allocator/order/cache.h"

#include <algorithm>
#include <utility>

namespace tarn {

Block* Cache::FindInOtherClass(const Request& request, Heap::Search search) const {
  for (const SizeClass other : {SizeClass::kSmall, SizeClass::kMedium, SizeClass::kLarge}) {
    if (other > request.largest_class()) break;
    if (Block* const source = heap_.Find(request.span, other, search)) return source;
  }
  return nullptr;
}

[[gnu::flatten]] Address Cache::AllocateWithCare(Bytes size, Label label, Word word) {
  UpdatePlain();
  return Allocate({size, RoundUp(size, kAlignment), label, word}, Heap::Search::kQuick);
}

Freed Cache::FreeWithCare(LiveEntry* entry, const Timeline& timeline) {
  const Address start = entry->start;
  Block* const block = entry->block;
  const Bytes span = RoundUp(entry->requested(), kAlignment);
  if (shelf_.size() > live_.size() / kTuning.live_per_shelved) ClearShelf();
  bool wants_fence = false;
  if (live_.size() >= shelves_from_ && span <= Shelf::kLargest && shelf_.has_room()) {
    UnmarkLive(entry, span);
    shelf_.Put(span, {start, block, timeline.open()});
    wants_fence = gate_.is_open() && gate_.WantsFence(span, allocated_);
  } else {
    UnmarkLive(entry, block->size);
    wants_fence = GateWantsFence(heap_.Free(block, timeline.open()), timeline);
  }
  UpdatePlain();
  return wants_fence ? Freed::kYesAndWantsFence : Freed::kYes;
}

Address Cache::AllocateRegion(const Request& request, const Extent& extent) {
  MakeRoom();
  return MarkLive(heap_.AddLive(extent), extent.range, extent.epoch, request).start;
}

Address Cache::AllocateInView(const Request& request, Address start, ViewUse& view,
                              std::vector<Extent> pieces) {
  MakeRoom();
  const Epoch last_use = std::ranges::max(pieces, {}, &Extent::epoch).epoch;
  annotations_[start] = {.uses = {}, .view = &view, .pieces = std::move(pieces)};
  Block* const block = heap_.NewUnlinked({start, request.span}, last_use);
  MarkLive(block, block->range(), last_use, request).annotated = true;
  return start;
}

Detached Cache::Detach(LiveEntry& entry) {
  Block* const block = entry.block;
  Annotation annotation;
  if (entry.annotated) annotation = std::move(annotations_.extract(entry.start).mapped());
  Detached detached{
      traits_.pool,    InfoOf(entry), std::move(annotation.pieces), std::move(annotation.uses),
      annotation.view, entry.last_use};
  block->epoch = entry.last_use;
  UnmarkLive(&entry, block->size);
  if (detached.view != nullptr) {
    heap_.DeleteUnlinked(block);
  } else {
    detached.extents.push_back(heap_.RemoveLive(block));
  }
  return detached;
}

void Cache::Drop(std::span<const Extent> extents, ViewUse* view, Epoch epoch) {
  // The queue stays in order, so that a view and its pieces leave it together.
  if (dropped_.back() != nullptr) epoch = std::max(epoch, dropped_.back()->epoch);
  if (view != nullptr) dropped_views_.emplace_back(epoch, view);
  for (const Extent& extent : extents) {
    dropped_.Push(heap_.AddLive({extent.range, extent.region, epoch}));
  }
}

void Cache::FreeAllDropped(Timeline& timeline) {
  const Epoch epoch = timeline.open();
  bool wants_fence = !dropped_views_.empty();
  while (dropped_.front() != nullptr) {
    wants_fence |= GateWantsFence(heap_.Free(dropped_.Pop(), epoch), timeline);
  }
  if (!wants_fence) [[likely]]
    return;
  const Ticket ticket = timeline.TicketFor(epoch);
  // A barrier separates the uses of a page's two addresses.
  if (!dropped_views_.empty()) timeline.RequestBarrier(epoch);
  VacateDroppedViews(kEveryEpoch, ticket);
}

void Cache::VacateDroppedViews(Epoch up_to, Ticket last_use) {
  std::erase_if(dropped_views_, [&](const auto& each) {
    if (each.first <= up_to) each.second->Vacate(last_use);
    return each.first <= up_to;
  });
}

void Cache::RemoveDrops(Epoch epoch, Ticket ticket, std::vector<Extent>& extents) {
  VacateDroppedViews(epoch, ticket);
  while (dropped_.front() != nullptr && dropped_.front()->epoch <= epoch) {
    extents.push_back(heap_.RemoveLive(dropped_.Pop()));
  }
}

void Cache::FreeFinishedDrops(Timeline& timeline) {
  const Epoch finished = timeline.completed_everywhere();
  VacateDroppedViews(finished, {&timeline, finished});
  while (dropped_.front() != nullptr && dropped_.front()->epoch <= finished) {
    Block* const block = dropped_.Pop();
    heap_.Free(block, block->epoch);
  }
}

std::optional<const Cache::LiveEntry*> Cache::LiveAround(Address address) {
  if (live_.size() == 0) return nullptr;
  if (!index_) index_.emplace();
  UpdatePlain();
  if (index_->Extend(heap_.records(), live_)) return std::nullopt;
  const Address start = index_->Before(address);
  const LiveEntry* const entry = start ? live_.Find(start) : nullptr;
  return entry != nullptr && entry->block->range().Contains(address) ? entry : nullptr;
}

void Cache::AddToIndex(Address start) {
  index_->Insert(start);
  if (index_->is_stale()) index_.reset();
}

void Cache::AddUse(LiveEntry& entry, const Use& use) {
  std::vector<Use>& uses = annotations_[entry.start].uses;
  entry.annotated = true;
  std::erase(uses, use);
  uses.push_back(use);
}

void Cache::MarkExported(LiveEntry& entry) {
  annotations_[entry.start].is_exported = true;
  entry.annotated = true;
}

std::optional<Range> Cache::AnyExported() {
  for (const auto& [start, annotation] : annotations_) {
    if (annotation.is_exported) return live_.Find(start)->block->range();
  }
  return std::nullopt;
}

void Cache::ListHomes(std::vector<Extent>& homes) const {
  live_.ForEach([&](const LiveEntry& entry) {
    const Annotation* const annotation = entry.annotated ? &annotations_.at(entry.start) : nullptr;
    if (annotation != nullptr && annotation->view != nullptr) {
      homes.insert(homes.end(), annotation->pieces.begin(), annotation->pieces.end());
    } else {
      homes.push_back({entry.block->range(), entry.block->region});
    }
  });
}

void Cache::UncountIfTensor(const LiveEntry& entry) {
  if (!IsTensor(entry)) return;
  const auto word = TensorWord::Of(entry.word());
  if (!word.is_paused) traits_.tensors->Remove(entry.requested(), entry.requested() - word.padding);
  if (word.has_note) notes_.erase(entry.start);
}

void Cache::UncountTensors() {
  live_.ForEach([&](const LiveEntry& entry) { UncountIfTensor(entry); });
}

void Cache::SetTensorsPaused(bool is_paused) {
  live_.ForEach([&](const LiveEntry& entry) {
    auto word = TensorWord::Of(entry.word());
    if (!IsTensor(entry) || std::exchange(word.is_paused, is_paused) == is_paused) return;
    entry.block->word = word.Pack();
    const Bytes size = entry.requested();
    is_paused ? traits_.tensors->Remove(size, size - word.padding)
              : traits_.tensors->Add(size, size - word.padding);
  });
}

void Cache::SetNote(LiveEntry& tensor, Note note) {
  notes_[tensor.start] = std::move(note);
  auto word = TensorWord::Of(tensor.word());
  word.has_note = true;
  tensor.block->word = word.Pack();
}

Note Cache::NoteOf(const LiveEntry& tensor) const {
  return HasMark(tensor.word(), TensorWord::kHasNote) ? notes_.at(tensor.start) : nullptr;
}

bool Cache::SetLastUse(Address start, Epoch epoch) {
  LiveEntry* const entry = live_.Find(start);
  if (entry != nullptr) entry->last_use = epoch;
  return entry != nullptr;
}

std::optional<Epoch> Cache::LastUseIfInView(Address start) {
  const LiveEntry* const entry = live_.Find(start);
  if (entry == nullptr || !entry->annotated || annotations_.at(start).view == nullptr) {
    return std::nullopt;
  }
  return entry->last_use;
}

bool Cache::IsUsedByGraph(Address start) const {
  const auto found = annotations_.find(start);
  return found != annotations_.end() &&
         std::ranges::any_of(found->second.uses, [](const Use& use) { return use.id == kGraphs; });
}

void Cache::Refit() {
  live_.Refit();
  UpdatePlain();
  if (live_.capacity() >= shelves_from_)
    shelf_.Reserve(live_.capacity() / kTuning.live_per_shelved);
}

void Cache::ClearShelf() {
  shelf_.Clear([&](const Shelf::Item& item) { heap_.Free(item.block, item.epoch); });
}

void Cache::CheckInvariants() const {
  heap_.CheckInvariants();
  Bytes allocated;
  Bytes requested;
  Bytes in_views;
  size_t annotated = 0;
  live_.ForEach([&](const LiveEntry& entry) {
    const Block& block = *entry.block;
    TARN_CHECK(block.state == Block::State::kLive && block.start == entry.start);
    TARN_CHECK(block.size >= entry.requested());
    TARN_CHECK(shelves_from_ == SIZE_MAX || block.size == RoundUp(entry.requested(), kAlignment));
    TARN_CHECK(entry.annotated == annotations_.contains(entry.start));
    allocated += block.size;
    requested += entry.requested();
    annotated += entry.annotated ? 1 : 0;
    if (entry.annotated && annotations_.at(entry.start).view != nullptr) in_views += block.size;
  });
  Bytes in_heap;
  heap_.Walk([&](const Block& block) { in_heap += block.size; });
  TARN_CHECK(in_heap + in_views == held());
  TARN_CHECK(allocated == allocated_ && requested == counters_.live);
  TARN_CHECK(annotated == annotations_.size());
}

}  // namespace tarn
