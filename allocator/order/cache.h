// One stream's share of one pool: the blocks that it allocated, and those that it may reuse.
#ifndef TARN_ALLOCATOR_ORDER_CACHE_H_
#define TARN_ALLOCATOR_ORDER_CACHE_H_

#include <atomic>
#include <map>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "allocator/base/atomic_max.h"
#include "allocator/heap/address_index.h"
#include "allocator/heap/block_queue.h"
#include "allocator/heap/block_table.h"
#include "allocator/heap/heap.h"
#include "allocator/heap/shelf.h"
#include "allocator/order/tensor_counts.h"
#include "allocator/order/tensor_word.h"
#include "allocator/order/timeline.h"
#include "allocator/order/view_use.h"
#include "allocator/policy/fence_gate.h"
#include "allocator/policy/request.h"
#include "allocator/policy/small_cache_rule.h"
#include "allocator/policy/token_bucket.h"
#include "allocator/profile/observer.h"
#include "allocator/profile/stats.h"

namespace tarn {

class Pool;

// What a pool's caches know of it.
struct PoolTraits {
  // The pool that the program named.
  Pool* shown() const { return overflow_of != nullptr ? overflow_of : pool; }

  Pool* pool = nullptr;
  Pool* overflow_of = nullptr;  // The pool for which it serves what the device cannot hold.
  PoolId id{};
  DeviceId device{};
  TensorCounts* tensors = nullptr;  // That device's.
  bool is_default = false;
  bool is_on_host = false;
  // Plain allocations are released only whole, so a small block must not pin a large one.
  bool keeps_large_blocks_whole = false;
  bool never_splits = false;
  bool is_guarded = false;
  bool is_shared_by_graphs = false;
  // Only a stream's own calls can fence it, and a thread that trims may come after the last.
  bool always_fences = false;
  // A cache with this many live blocks shelves the small ones that are freed. That requires that
  // no block is larger than its rounded request.
  size_t shelves_from = SIZE_MAX;
  // With `peak=exact` every call updates these, which makes threads contend.
  bool counts_live = false;
  alignas(64) std::atomic<uint64_t> live{0};
  std::atomic<uint64_t> peak_live{0};
};

// A thread that has gone on using a stream since the latest announcement of a capture.
struct Declarer {
  std::thread::id thread;
  uint64_t announcements = 0;

  bool operator==(const Declarer&) const = default;
};

// A stream that was declared to use a block.
struct Use {
  StreamId id{};                       // kGraphs if it was capturing then.
  std::optional<StreamHandle> handle;  // None if only the graph uses the block.
  Context context;
  Timeline* graph = nullptr;  // Of that capture, with the epoch that was open.
  Epoch graph_epoch = kSettled;
  Declarer declarer;

  bool operator==(const Use& other) const {
    return id == other.id && handle == other.handle && graph == other.graph &&
           graph_epoch == other.graph_epoch &&
           (handle != kPerThreadStream || declarer.thread == other.declarer.thread);
  }
};

// A block that has left its cache, on the way to being freed.
struct Detached {
  Pool* pool = nullptr;
  BlockInfo info;  // Without its owner.
  std::vector<Extent> extents;
  std::vector<Use> uses;
  ViewUse* view = nullptr;
  Epoch last_use = kSettled;  // The latest that the user has not promised to order before the free.
};

// What a free in stream order did.
enum class Freed : uint8_t { kNo, kYes, kYesAndWantsFence };

// Epochs are those of the stream's timeline. Not thread-safe.
class Cache {
 public:
  using LiveEntry = BlockTable::Entry;

  explicit Cache(PoolTraits& traits)
      : traits_(traits),
        any_split_up_to_(traits.never_splits               ? Bytes()
                         : traits.keeps_large_blocks_whole ? kTuning.largest_freely_split
                                                           : Bytes::Max()),
        shelves_from_(traits.shelves_from) {}

  PoolTraits& traits() const { return traits_; }
  // With every free byte in it: the shelf is emptied first.
  Heap& heap() {
    if (shelf_.size() != 0) ClearShelf();
    return heap_;
  }
  FenceGate& gate() { return gate_; }
  StreamCounters& counters() { return counters_; }
  // Even if the counters' peak has been reset.
  Bytes highest_live() const { return std::max(earlier_peak_, counters_.peak_live); }
  void ResetPeak() {
    earlier_peak_ = highest_live();
    counters_.peak_live = counters_.live;
  }
  Bytes allocated() const { return allocated_; }
  Bytes cached() const { return heap_.free_bytes() + shelf_.bytes() + dropped(); }
  Bytes dropped() const { return dropped_.bytes(); }
  Bytes held() const { return allocated_ + cached(); }
  bool empty() const { return live_.size() == 0 && heap_.empty(); }

  // Both are null if no free block fits.
  Block* Find(const Request& request, Heap::Search search) {
    Block* const source = FindInHeap(request, search);
    if (source != nullptr || shelf_.size() == 0) [[likely]]
      return source;
    ClearShelf();
    return FindInHeap(request, search);
  }
  Address Allocate(const Request& request, Heap::Search search) {
    MakeRoom();
    if (shelf_.Has(request.span)) {
      const Shelf::Item item = shelf_.Take(request.span);
      return MarkLive(item.block, {item.start, request.span}, item.epoch, request).start;
    }
    Block* const source = Find(request, search);
    if (source == nullptr) return {};
    Block* const block = heap_.Allocate(source, request.span);
    return MarkLive(block, block->range(), block->epoch, request).start;
  }
  // The same with a quick search, and in the fewest instructions for a cache that needs no more.
  [[gnu::always_inline]] Address AllocateQuickly(Bytes size, Label label, Word word) {
    const Bytes span = RoundUp(size, kAlignment);
    if (live_.size() >= plain_below_) [[unlikely]]
      return AllocateWithCare(size, label, word);
    Block* const source = heap_.Find(span, ClassOf(span), Heap::Search::kQuick);
    if (source == nullptr) [[unlikely]]
      return {};
    Block* const block = heap_.Allocate(source, span);
    const Address start = block->start;
    live_.Insert(start, block, block->epoch, size, label, word);
    CountLive(size, span, word);
    return start;
  }
  // A block that is the whole of `extent`, which is a region.
  Address AllocateRegion(const Request& request, const Extent& extent);
  // A block at `start` in `view`, made of `pieces`, which were removed from heap().
  Address AllocateInView(const Request& request, Address start, ViewUse& view,
                         std::vector<Extent> pieces);

  // Frees a block of this cache that needs nothing but its stream's order.
  [[gnu::always_inline]] Freed TryFree(Address start, const Timeline& timeline, BlockInfo& info) {
    LiveEntry* const entry = live_.Find(start);
    if (entry == nullptr || entry->annotated) [[unlikely]]
      return Freed::kNo;
    info = InfoOf(*entry);
    return Free(entry, timeline);
  }
  // `entry` is not annotated.
  [[gnu::always_inline]] Freed Free(LiveEntry* entry, const Timeline& timeline) {
    ++counters_.frees;
    if (live_.size() >= plain_below_) [[unlikely]]
      return FreeWithCare(entry, timeline);
    Block* const block = entry->block;
    Unlist(entry, block->size);
    return GateWantsFence(heap_.Free(block, timeline.open()), timeline) ? Freed::kYesAndWantsFence
                                                                        : Freed::kYes;
  }
  // After a free whose bytes are now in the free block `merged`.
  bool GateWantsFence(const Block& merged, const Timeline& timeline) {
    return gate_.is_open() &&
           gate_.WantsFence(merged.size - merged.TailUpTo(timeline.fenced()), allocated_);
  }

  // A dropped block may still be in use on any stream, until its own stream next allocates. It is
  // not free until then, or until a context-wide fence has covered its drop. `entry` is not
  // annotated.
  [[gnu::always_inline]] void Drop(LiveEntry* entry, const Timeline& timeline) {
    ++counters_.frees;
    Block* const block = entry->block;
    live_.size() < plain_below_ ? Unlist(entry, block->size) : UnmarkLive(entry, block->size);
    block->epoch = timeline.open();
    dropped_.Push(block);
  }
  // The same for a block that was detached in `epoch`. `view` may be null.
  void Drop(std::span<const Extent> extents, ViewUse* view, Epoch epoch);
  // For an allocation on the stream. Afterwards a fence may be due.
  void FreeDropped(Timeline& timeline) {
    if (dropped_.front() != nullptr) FreeAllDropped(timeline);
  }
  // Frees those that a context-wide fence has covered.
  void FreeFinishedDrops(Timeline& timeline);
  // Removes those of up to `epoch`, for another stream, whose `ticket` covers all their uses.
  void RemoveDrops(Epoch epoch, Ticket ticket, std::vector<Extent>& extents);

  // Other streams may still use the bytes that are freed here up to `epoch`, undeclared. So no free
  // byte leaves until that epoch is complete on the whole context.
  void KeepThrough(Epoch epoch) { kept_through_ = std::max(kept_through_, epoch); }
  bool IsKept(const Timeline& timeline) const {
    return kept_through_ > timeline.completed_everywhere();
  }
  // The latest epoch whose free bytes may go to another stream: now, and once the fences are done.
  Epoch Passable(const Timeline& timeline) const {
    return IsKept(timeline) ? timeline.completed_everywhere() : timeline.completed();
  }
  Epoch SoonPassable(const Timeline& timeline) const {
    return IsKept(timeline) ? timeline.completed_everywhere() : timeline.fenced();
  }

  BlockInfo InfoOf(const LiveEntry& entry) const {
    return {entry.start, entry.requested(), entry.label(), traits_.id, traits_.device};
  }
  Detached Detach(LiveEntry& entry);
  void AddUse(LiveEntry& entry, const Use& use);
  // Keeps the block's free off the fast path.
  void Annotate(LiveEntry& entry) {
    annotations_.try_emplace(entry.start);
    entry.annotated = true;
  }
  // Another process may map the block's pages, until it is freed.
  void MarkExported(LiveEntry& entry);
  std::optional<Range> AnyExported();
  // Appends the home addresses of the live blocks.
  void ListHomes(std::vector<Extent>& homes) const;

  // A tensor counts from its allocation until it leaves the table, except while it is paused.
  static bool IsTensor(const LiveEntry& entry) { return HasMark(entry.word(), TensorWord::kMark); }
  void SetTensorsPaused(bool is_paused);
  // For a cache that ends with live blocks.
  void UncountTensors();
  void SetNote(LiveEntry& tensor, Note note);
  Note NoteOf(const LiveEntry& tensor) const;

  // These fail if no live block of this cache starts at `start`.
  LiveEntry* Live(Address start) { return live_.Find(start); }
  bool SetLastUse(Address start, Epoch epoch);
  std::optional<Epoch> LastUseIfInView(Address start);
  bool IsUsedByGraph(Address start) const;

  // The live block that holds `address`, or null. Nothing if it has to be asked again.
  std::optional<const LiveEntry*> LiveAround(Address address);

  // Calls `visit(const LiveEntry&)`.
  template <typename Visit>
  void ForEachLive(Visit visit) {
    Refit();
    live_.ForEach(visit);
  }

  // Sizes the table of live blocks for those that there are now.
  void Refit();

  // Of more settled memory than a request needs.
  void CountLargeTake() { large_takes_.Spend(kTuning.allocations_per_large_take); }
  bool TookMuchLately() {
    return large_takes_.Balance(counters_.allocations) < kTuning.allocations_per_large_take;
  }
  // Whether its free blocks stay, now that another stream looks for memory while there is room.
  bool KeepsFreeBlocks() {
    return small_cache_rule_.Covers(cached(), allocated_, counters_.allocations);
  }

  // Calls `visit(const Block&)` as Heap::Walk does. A shelved block counts as live.
  template <typename Visit>
  void Walk(Visit visit) const {
    heap_.Walk(visit);
  }
  void CheckInvariants() const;

 private:
  // What few blocks have.
  struct Annotation {
    std::vector<Use> uses;
    ViewUse* view = nullptr;
    std::vector<Extent> pieces;
    bool is_exported = false;
  };

  Block* FindInHeap(const Request& request, Heap::Search search) const {
    Block* source = heap_.Find(request.span, ClassOf(request.span), search);
    if (source == nullptr && request.fit != Fit::kSnug) [[unlikely]]
      source = FindInOtherClass(request, search);
    if (source == nullptr || source->size <= any_split_up_to_) [[likely]]
      return source;
    if (traits_.never_splits) return heap_.FindExactly(request.span);
    return source->size / 4 > request.span && request.fit == Fit::kSnug ? nullptr : source;
  }

  Block* FindInOtherClass(const Request& request, Heap::Search search) const;

  // For one more live block. It comes first, so that nothing is lost if the host has no memory.
  void MakeRoom() {
    if (live_.full()) [[unlikely]]
      Refit();
  }

  // These are told what the block's record says, since a shelved one's may be slow to read.
  LiveEntry& MarkLive(Block* block, Range range, Epoch last_use, const Request& request) {
    const Bytes size = request.size;
    LiveEntry& entry =
        live_.Insert(range.start, block, last_use, size, request.label, request.word);
    CountLive(size, range.size, request.word);
    if (traits_.counts_live) RaiseTo(traits_.peak_live, traits_.live += size.count());
    if (index_) AddToIndex(range.start);
    return entry;
  }
  [[gnu::always_inline]] void CountLive(Bytes size, Bytes span, Word word) {
    if (HasMark(word, TensorWord::kMark)) {
      traits_.tensors->Add(size, size - TensorWord::Of(word).padding);
    }
    allocated_ += span;
    ++counters_.allocations;
    counters_.live += size;
    counters_.peak_live = std::max(counters_.peak_live, counters_.live);
  }
  void UnmarkLive(LiveEntry* entry, Bytes span) {
    if (traits_.counts_live) traits_.live -= entry->requested().count();
    if (index_) index_->Erase(entry->start);
    Unlist(entry, span);
  }
  [[gnu::always_inline]] void Unlist(LiveEntry* entry, Bytes span) {
    if (entry->labelled) [[unlikely]]
      UncountIfTensor(*entry);
    allocated_ -= span;
    counters_.live -= entry->requested();
    live_.Erase(entry);
  }

  // Comes after anything that may make a call need care, and now and then otherwise.
  void UpdatePlain() {
    const bool needs_care =
        traits_.counts_live || index_ || shelf_.size() != 0 || any_split_up_to_ != Bytes::Max();
    plain_below_ = needs_care ? 0 : std::min(live_.capacity(), shelves_from_);
  }
  [[gnu::noinline]] Address AllocateWithCare(Bytes size, Label label, Word word);
  [[gnu::noinline]] Freed FreeWithCare(LiveEntry* entry, const Timeline& timeline);
  [[gnu::noinline]] void ClearShelf();
  [[gnu::noinline]] void UncountIfTensor(const LiveEntry& entry);
  void AddToIndex(Address start);
  void FreeAllDropped(Timeline& timeline);
  void VacateDroppedViews(Epoch up_to, Ticket last_use);

  PoolTraits& traits_;
  // With fewer live blocks, a call needs nothing but the heap and a slot in the table.
  size_t plain_below_ = 0;
  const Bytes any_split_up_to_;
  const size_t shelves_from_;
  FenceGate gate_;
  Bytes allocated_;
  Epoch kept_through_ = kSettled;
  StreamCounters counters_;
  BlockQueue dropped_;
  std::vector<std::pair<Epoch, ViewUse*>> dropped_views_;
  BlockTable live_;
  std::map<Address, Annotation> annotations_;
  std::map<Address, Note> notes_;  // Apart from those, which change how a block is freed.
  std::optional<AddressIndex> index_;
  TokenBucket large_takes_{kTuning.large_takes_in_burst * kTuning.allocations_per_large_take};
  Bytes earlier_peak_;
  SmallCacheRule small_cache_rule_;
  Shelf shelf_;
  Heap heap_;  // Last, since most of it is seldom read.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_CACHE_H_
