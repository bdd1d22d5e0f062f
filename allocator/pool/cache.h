// One stream's share of one pool: the blocks that it allocated, and those that it may reuse.
#ifndef TARN_ALLOCATOR_POOL_CACHE_H_
#define TARN_ALLOCATOR_POOL_CACHE_H_

#include <atomic>
#include <map>
#include <optional>
#include <vector>

#include "allocator/base/atomic_max.h"
#include "allocator/heap/block_table.h"
#include "allocator/heap/heap.h"
#include "allocator/pool/fence_gate.h"
#include "allocator/pool/ration.h"
#include "allocator/profile/profiler.h"
#include "allocator/profile/stats.h"

namespace tarn {

class Pool;
struct View;

// What a pool's caches know of it.
struct PoolTag {
  Pool* pool = nullptr;
  DeviceId device{};
  bool is_default = false;
  // With `peak=exact` every call updates these, which makes threads contend.
  bool counts_live = false;
  alignas(64) std::atomic<uint64_t> live{0};
  std::atomic<uint64_t> peak_live{0};
};

// A block that has left its cache, on the way to being freed.
struct Detached {
  Pool* pool = nullptr;
  std::vector<Extent> extents;
  std::vector<StreamInCall> uses;  // The other streams that were declared to use it.
  View* view = nullptr;
  Epoch last_use = kSettled;  // The latest that the user has not promised to order before the free.
};

// Epochs are those of the stream's timeline. Sizes are as requested. Not thread-safe.
class Cache {
 public:
  explicit Cache(PoolTag& tag) : tag_(tag), counts_live_(tag.counts_live) {}

  PoolTag& tag() const { return tag_; }
  Heap& heap() { return heap_; }
  FenceGate& gate() { return gate_; }
  StreamCounters& counters() { return counters_; }
  Bytes allocated() const { return allocated_; }
  size_t live_blocks() const { return live_.size(); }
  bool empty() const { return live_.size() == 0 && heap_.empty(); }

  // Null if no free block fits.
  Address Allocate(Bytes size, Heap::Search search) {
    const Bytes rounded = RoundUp(size, kAlignment);
    Block* const source = heap_.Find(rounded, search);
    return source != nullptr ? Enlist(heap_.Allocate(source, rounded), size) : Address();
  }
  // A block at `start` in `view`, made of `pieces`, which were removed from heap().
  Address AllocateInView(Bytes size, Address start, View& view, std::vector<Extent> pieces);

  // Frees a block that needs nothing but this stream's order. Returns the free block that now
  // holds its bytes, or null if there is no such block here.
  const Block* TryFree(Address start, Epoch epoch) {
    Block** const link = live_.Find(start);
    if (*link == nullptr || (*link)->annotated) [[unlikely]]
      return nullptr;
    ++counters_.frees;
    return &heap_.Free(Delist(link), epoch);
  }

  // These fail if no live block of this cache starts at `start`.
  bool Holds(Address start) { return *live_.Find(start) != nullptr; }
  std::optional<Detached> Detach(Address start);
  bool AddUse(Address start, const StreamInCall& stream);
  bool SetLastUse(Address start, Epoch epoch);

  // Takes time linear in the number of live blocks.
  std::optional<Range> BlockAround(Address address) const;

  // Whether the stream may take other streams' memory again, or has done so too often.
  bool MayCollect();

  void CheckInvariants() const;

 private:
  // What few blocks have.
  struct Annotation {
    std::vector<StreamInCall> uses;
    View* view = nullptr;
    std::vector<Extent> pieces;
  };
  static constexpr uint64_t kAllocationsPerCollection = 32;

  Address Enlist(Block* block, Bytes size) {
    block->requested = size;
    block->annotated = false;
    live_.Insert(block);
    allocated_ += block->size;
    ++counters_.allocations;
    counters_.live += size;
    counters_.peak_live = std::max(counters_.peak_live, counters_.live);
    if (counts_live_) [[unlikely]]
      RaiseTo(tag_.peak_live, tag_.live += size.count());
    return block->start;
  }

  Block* Delist(Block** link) {
    Block* const block = *link;
    live_.Erase(link);
    allocated_ -= block->size;
    counters_.live -= block->requested;
    if (counts_live_) [[unlikely]]
      tag_.live -= block->requested.count();
    return block;
  }

  PoolTag& tag_;
  const bool counts_live_;
  FenceGate gate_;
  Bytes allocated_;
  StreamCounters counters_;
  BlockTable live_;
  Heap heap_;
  std::map<Address, Annotation> annotations_;
  Ration collections_{32 * kAllocationsPerCollection};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CACHE_H_
