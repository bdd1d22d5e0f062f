// One stream's share of one pool: the blocks that it allocated, and those that it may reuse.
#ifndef TARN_ALLOCATOR_POOL_STREAMS_CACHE_H_
#define TARN_ALLOCATOR_POOL_STREAMS_CACHE_H_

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
#include "allocator/pool/streams/allowance.h"
#include "allocator/pool/streams/fence_gate.h"
#include "allocator/pool/streams/ration.h"
#include "allocator/pool/streams/timeline.h"
#include "allocator/pool/streams/view_use.h"
#include "allocator/profile/observer.h"
#include "allocator/profile/stats.h"

namespace tarn {

class Pool;

// What a pool's caches know of it.
struct PoolTag {
  Pool* pool = nullptr;
  PoolId id{};
  DeviceId device{};
  bool is_default = false;
  // Plain allocations are released only whole, so a small block must not pin a large one.
  bool keeps_large_blocks_whole = false;
  bool never_splits = false;
  bool is_guarded = false;
  // A cache with this many live blocks shelves the small ones that are freed. That requires that
  // no block is larger than its rounded request.
  size_t shelves_from = SIZE_MAX;
  // With `peak=exact` every call updates these, which makes threads contend.
  bool counts_live = false;
  alignas(64) std::atomic<uint64_t> live{0};
  std::atomic<uint64_t> peak_live{0};
};

// Which free blocks a request may take. Each allows what the one before does.
enum class Fit : uint8_t {
  kSnug,
  kAnySize,   // Also one of a smaller class, or a much larger one that the pool would keep whole.
  kAnyClass,  // Also one of a larger class, whose page the block may then pin.
};

// A block to be made.
struct Order {
  // The largest whose pages it may have.
  SizeClass largest_class() const {
    return fit == Fit::kAnyClass ? SizeClass::kLarge : ClassOf(span);
  }

  Bytes size;  // As requested.
  Bytes span;  // With any guard bytes, and rounded up to kAlignment.
  Label label{};
  Word word{};
  Fit fit = Fit::kSnug;
};

// A thread that has gone on using a stream since the latest announcement of a capture.
struct Bystander {
  std::thread::id thread;
  uint64_t announcements = 0;

  bool operator==(const Bystander&) const = default;
};

// A stream that was declared to use a block.
struct Use {
  StreamId id{};                       // kGraphs if it was capturing then.
  std::optional<StreamHandle> handle;  // None if only the graph uses the block.
  Context context;
  Timeline* graph = nullptr;  // Of that capture, with the epoch that was open.
  Epoch graph_epoch = kSettled;
  Bystander declarer;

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

  explicit Cache(PoolTag& tag)
      : tag_(tag),
        has_extra_books_(tag.counts_live),
        any_split_up_to_(tag.never_splits               ? Bytes()
                         : tag.keeps_large_blocks_whole ? MiB(32)
                                                        : Bytes::Max()),
        shelves_from_(tag.shelves_from) {}

  PoolTag& tag() const { return tag_; }
  // With every free byte in it: the shelf is emptied first.
  Heap& heap() {
    if (shelf_.size() != 0) ClearShelf();
    return heap_;
  }
  FenceGate& gate() { return gate_; }
  StreamCounters& counters() { return counters_; }
  Bytes allocated() const { return allocated_; }
  Bytes cached() const { return heap_.free_bytes() + shelf_.bytes() + dropped(); }
  Bytes dropped() const { return dropped_.bytes(); }
  Bytes held() const { return allocated_ + cached(); }
  bool empty() const { return live_.size() == 0 && heap_.empty(); }

  // Both are null if no free block fits.
  Block* Find(const Order& order, Heap::Search search) {
    Block* const source = FindInHeap(order, search);
    if (source != nullptr || shelf_.size() == 0) [[likely]]
      return source;
    ClearShelf();
    return FindInHeap(order, search);
  }
  Address Allocate(const Order& order, Heap::Search search) {
    MakeRoom();
    if (shelf_.Has(order.span)) {
      const Shelf::Item item = shelf_.Take(order.span);
      return Enlist(item.block, {item.start, order.span}, item.epoch, order).start;
    }
    Block* const source = Find(order, search);
    if (source == nullptr) return {};
    Block* const block = heap_.Allocate(source, order.span);
    return Enlist(block, block->range(), block->epoch, order).start;
  }
  // A block that is the whole of `extent`, which is a region.
  Address AllocateRegion(const Order& order, const Extent& extent);
  // A block at `start` in `view`, made of `pieces`, which were removed from heap().
  Address AllocateInView(const Order& order, Address start, ViewUse& view,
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
    const Address start = entry->start;
    Block* const block = entry->block;
    const Bytes span = RoundUp(entry->requested(), kAlignment);
    if (shelf_.size() > live_.size() / kLivePerShelved) [[unlikely]]
      ClearShelf();
    bool wants_fence = false;
    if (live_.size() >= shelves_from_ && span <= Shelf::kLargest && shelf_.has_room()) {
      Delist(entry, span);
      shelf_.Put(span, {start, block, timeline.open()});
      wants_fence = gate_.is_open() && gate_.WantsFence(span, allocated_);
    } else {
      Delist(entry, block->size);
      wants_fence = GateWantsFence(heap_.Free(block, timeline.open()), timeline);
    }
    return wants_fence ? Freed::kYesAndWantsFence : Freed::kYes;
  }
  // After a free whose bytes are now in the free block `merged`.
  bool GateWantsFence(const Block& merged, const Timeline& timeline) {
    return gate_.is_open() &&
           gate_.WantsFence(merged.size - merged.TailUpTo(timeline.fenced()), allocated_);
  }

  // A dropped block may still be in use on any stream, until its own stream next allocates. It is
  // not free until then, or until a context-wide fence has covered its drop. `entry` is not
  // annotated.
  void Drop(LiveEntry* entry, const Timeline& timeline) {
    ++counters_.frees;
    Block* const block = entry->block;
    Delist(entry, block->size);
    block->epoch = timeline.open();
    dropped_.Push(block);
  }
  // The same for a block that was detached in `epoch`. `view` may be null.
  void Drop(std::span<const Extent> extents, ViewUse* view, Epoch epoch);
  // For an allocation on the stream. Afterwards a fence may be due.
  void FreeDropped(Timeline& timeline) {
    if (dropped_.front() == nullptr) return;
    const Epoch epoch = timeline.open();
    bool wants_fence = false;
    do {
      wants_fence |= GateWantsFence(heap_.Free(dropped_.Pop(), epoch), timeline);
    } while (dropped_.front() != nullptr);
    if (wants_fence || !dropped_views_.empty()) [[unlikely]]
      FenceDropped(timeline, epoch);
  }
  // Frees those that a context-wide fence has covered.
  void FreeFinishedDrops(Timeline& timeline);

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
    return {entry.start, entry.requested(), entry.label(), tag_.id, tag_.device};
  }
  Detached Detach(LiveEntry& entry);
  void AddUse(LiveEntry& entry, const Use& use);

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

  // Whether the stream may take other streams' memory again, or has done so too often.
  bool MayCollect();
  // Whether its free blocks stay, now that another stream looks for memory while there is room.
  bool KeepsFreeBlocks() { return allowance_.Covers(cached(), counters_.allocations); }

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
  };
  static constexpr uint64_t kAllocationsPerCollection = 32;
  // With fewer live blocks than this for each shelved one, the shelf is emptied.
  static constexpr size_t kLivePerShelved = 4;

  Block* FindInHeap(const Order& order, Heap::Search search) const {
    Block* source = heap_.Find(order.span, ClassOf(order.span), search);
    if (source == nullptr && order.fit != Fit::kSnug) [[unlikely]]
      source = FindInOtherClass(order, search);
    if (source == nullptr || source->size <= any_split_up_to_) [[likely]]
      return source;
    if (tag_.never_splits) return heap_.FindExactly(order.span);
    return source->size / 4 > order.span && order.fit == Fit::kSnug ? nullptr : source;
  }

  Block* FindInOtherClass(const Order& order, Heap::Search search) const;

  // For one more live block. It comes first, so that nothing is lost if the host has no memory.
  void MakeRoom() {
    if (live_.full()) [[unlikely]]
      Refit();
  }

  // These are told what the block's record says, since a shelved one's may be slow to read.
  LiveEntry& Enlist(Block* block, Range range, Epoch last_use, const Order& order) {
    const Bytes size = order.size;
    LiveEntry& entry = live_.Insert(range.start, block, last_use, size, order.label, order.word);
    allocated_ += range.size;
    ++counters_.allocations;
    counters_.live += size;
    counters_.peak_live = std::max(counters_.peak_live, counters_.live);
    if (has_extra_books_) [[unlikely]]
      EnlistInExtraBooks(entry);
    return entry;
  }
  void Delist(LiveEntry* entry, Bytes span) {
    allocated_ -= span;
    counters_.live -= entry->requested();
    if (has_extra_books_) [[unlikely]]
      DelistFromExtraBooks(*entry);
    live_.Erase(entry);
  }

  [[gnu::noinline]] void ClearShelf();
  [[gnu::noinline]] void EnlistInExtraBooks(const LiveEntry& entry);
  [[gnu::noinline]] void DelistFromExtraBooks(const LiveEntry& entry);
  [[gnu::noinline]] void FenceDropped(Timeline& timeline, Epoch epoch);

  PoolTag& tag_;
  bool has_extra_books_;  // The exact peak, or the index.
  const Bytes any_split_up_to_;
  const size_t shelves_from_;
  FenceGate gate_;
  Bytes allocated_;
  Epoch kept_through_ = kSettled;
  StreamCounters counters_;
  BlockQueue dropped_;
  std::vector<std::pair<Epoch, ViewUse*>> dropped_views_;
  BlockTable live_;
  Shelf shelf_;
  Heap heap_;
  std::map<Address, Annotation> annotations_;
  std::optional<AddressIndex> index_;
  Ration collections_{32 * kAllocationsPerCollection};
  Allowance allowance_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_STREAMS_CACHE_H_
