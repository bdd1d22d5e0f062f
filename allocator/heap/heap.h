// A set of addresses that is split into live and free blocks.
#ifndef TARN_ALLOCATOR_HEAP_HEAP_H_
#define TARN_ALLOCATOR_HEAP_HEAP_H_

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "allocator/heap/block.h"
#include "allocator/heap/buckets.h"

namespace tarn {

// The addresses form runs, each a list of blocks between two edges. Heaps share no record, so each
// works under its own lock, and memory passes between them as extents. Not thread-safe.
//
// Invariants: the blocks of a run are contiguous; no two free blocks are neighbours; the free
// blocks are exactly those in the buckets, and their sizes sum to free_bytes(); no free byte was
// last used later than its block says.
class Heap {
 public:
  enum class Search : unsigned { kQuick = 4, kExhaustive = ~0U };

  // Sizes are positive multiples of kAlignment. These take constant time, unless exhaustive or
  // exact.

  // Among the regions of one class.
  [[gnu::always_inline]] Block* Find(Bytes size, SizeClass among, Search search) const {
    return BucketsOf(among).Find(size, static_cast<unsigned>(search));
  }
  Block* FindExactly(Bytes size) const { return BucketsOf(ClassOf(size)).FindExactly(size); }
  // Makes the first `size` bytes of the free block `source` a live block.
  Block* Allocate(Block* source, Bytes size);
  // Returns the free block that now holds the bytes, whose last use was in `epoch`.
  const Block& Free(Block* block, Epoch epoch);

  // These take time logarithmic in the number of runs.

  const Block& Add(const Extent& extent) { return Free(AddLive(extent), extent.epoch); }
  Block* AddLive(const Extent& extent);
  // Takes `range` out of the free block `source`, which goes on to stand for the bytes below it,
  // if there are any.
  Extent Remove(Block* source, Range range);
  Extent RemoveLive(Block* block);

  // Takes out what was last used no later than `completed`, from the `most` largest free blocks.
  // The extents are settled.
  std::vector<Extent> RemoveCompleted(Epoch completed, size_t most);

  // A record for a live block whose addresses are not the heap's.
  Block* NewUnlinked(Range range, Epoch epoch);
  void DeleteUnlinked(Block* block) { slab_.Delete(block); }

  // The free block that ends at `frontier` is the last of its class to be used, since growth can
  // extend it.
  void SetFrontier(RegionId region, Address frontier);

  // The size of the free block that ends, or starts, a run at `edge`. Zero if there is none.
  Bytes FreeAt(RegionId region, Address edge) const;

  // Calls `visit(Block&)` on free blocks until it returns false: from the `first` class down, and
  // in each roughly from the largest block down to `smallest`. It may not change the heap.
  template <typename Visit>
  void ForEachFree(Bytes smallest, Visit visit, SizeClass first = SizeClass::kLarge) const {
    for (size_t i = static_cast<size_t>(first) + 1; i-- > 0;) {
      if (!buckets_[i].Descend(smallest, std::ref(visit))) return;
    }
  }

  // Calls `visit(const Block&)` on live and free blocks, each region's in address order.
  template <typename Visit>
  void Walk(Visit visit) const {
    for (const auto& [key, edge] : edges_) {
      const Block* block = edge->above;
      for (; block != nullptr && block->state != Block::State::kEdge; block = block->above) {
        visit(*block);
      }
    }
  }

  const BlockSlab& records() const { return slab_; }
  Bytes free_bytes() const { return free_bytes_; }
  bool empty() const { return edges_.empty(); }
  void CheckInvariants() const;

 private:
  static void Link(Block* below, Block* above) {
    below->above = above;
    above->below = below;
  }
  const Buckets& BucketsOf(SizeClass of) const { return buckets_[static_cast<size_t>(of)]; }
  static size_t ClassIndex(RegionId region) { return static_cast<size_t>(ClassOf(region)); }
  unsigned BucketOf(const Block* block) const {
    return block->end() == frontiers_[ClassIndex(block->region)] ? Buckets::kLastResort
                                                                 : Buckets::IndexOf(block->size);
  }
  void List(Block* block, unsigned bucket) {
    buckets_[ClassIndex(block->region)].Insert(block, bucket);
  }
  void Unlist(Block* block) { buckets_[ClassIndex(block->region)].Erase(block); }
  void Rebucket(Block* block);
  void Absorb(Block* upper, Block* lower);
  Block* FreeBlockAt(RegionId region, Address edge) const;
  Block* NewEdge(RegionId region, Address address);
  void DeleteEdge(Block* edge);

  Bytes free_bytes_;
  std::array<Address, kSizeClasses> frontiers_{};
  BlockSlab slab_;
  using Edges = std::map<std::pair<RegionId, Address>, Block*>;
  Edges edges_;
  std::vector<Edges::node_type> spare_nodes_;  // So that an extent's passage calls no `new`.
  std::array<Buckets, kSizeClasses> buckets_;
};

[[gnu::always_inline]] inline void Heap::Rebucket(Block* block) {
  const unsigned bucket = BucketOf(block);
  if (bucket == block->bucket) return;
  Unlist(block);
  List(block, bucket);
}

[[gnu::always_inline]] inline Block* Heap::Allocate(Block* source, Bytes size) {
  if (source->size == size) {
    Unlist(source);
    source->state = Block::State::kLive;
    free_bytes_ -= size;
    return source;
  }
  Block* const block = slab_.New();
  block->start = source->start;
  block->size = size;
  block->epoch = source->epoch;
  block->region = source->region;
  block->state = Block::State::kLive;
  Link(source->below, block);
  Link(block, source);

  source->start = block->end();
  source->size -= size;
  const bool only_cold_is_left = source->size <= source->cold;
  source->epoch = only_cold_is_left ? source->cold_epoch : source->epoch;
  source->cold = only_cold_is_left ? Bytes() : source->cold;
  Rebucket(source);
  free_bytes_ -= size;
  return block;
}

// Extends `upper` over its neighbour `lower`, which is in no bucket.
[[gnu::always_inline]] inline void Heap::Absorb(Block* upper, Block* lower) {
  // Of the two ages in `upper`, remember the one that describes more of it.
  const bool all_turns_cold = upper->epoch < lower->epoch && upper->cold * 2 < upper->size;
  upper->cold = all_turns_cold ? upper->size : upper->cold;
  upper->cold_epoch = all_turns_cold ? upper->epoch : upper->cold_epoch;
  upper->epoch = std::max(upper->epoch, lower->epoch);
  upper->start = lower->start;
  upper->size += lower->size;
  Link(lower->below, upper);
  slab_.Delete(lower);
}

[[gnu::always_inline]] inline const Block& Heap::Free(Block* block, Epoch epoch) {
  free_bytes_ += block->size;
  block->state = Block::State::kFree;
  block->epoch = epoch;
  block->cold = Bytes();
  if (Block* const below = block->below; below->is_free()) {
    Unlist(below);
    Absorb(block, below);
  }
  if (Block* const above = block->above; above->is_free()) {
    Absorb(above, block);
    Rebucket(above);
    return *above;
  }
  List(block, BucketOf(block));
  return *block;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_HEAP_H_
