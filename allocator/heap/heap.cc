#include "allocator/heap/heap.h"

#include "allocator/base/status.h"

namespace tarn {

Block* Heap::AddLive(const Extent& extent) {
  Block* const block = NewUnlinked(extent.range, extent.epoch);
  block->region = extent.region;
  // An edge where the extent begins or ends gives way, and its run joins the extent.
  const auto neighbour = [&](Address address, Block* Block::* outward) {
    const auto found = edges_.find({extent.region, address});
    if (found == edges_.end()) return NewEdge(extent.region, address);
    Block* const beyond = found->second->*outward;
    TARN_CHECK(beyond != nullptr);
    DeleteEdge(found->second);
    return beyond;
  };
  Link(neighbour(block->start, &Block::below), block);
  Link(block, neighbour(block->end(), &Block::above));
  return block;
}

Extent Heap::Remove(Block* source, Range range) {
  TARN_CHECK(source->is_free() && source->start <= range.start && range.end() <= source->end());
  if (range.start > source->start) {
    // Split so that `source` keeps the lower part, and go on with the upper.
    Block* const upper = slab_.New();
    *upper = *source;
    upper->start = range.start;
    upper->size = source->end() - range.start;
    if (upper->size <= upper->cold) {
      upper->epoch = upper->cold_epoch;
      upper->cold = Bytes();
    }
    source->size -= upper->size;
    source->cold = Excess(source->cold, upper->size);
    Link(upper, source->above);
    Link(source, upper);
    Rebucket(source);
    List(upper, BucketOf(upper));
    source = upper;
  }
  return RemoveLive(Allocate(source, range.size));
}

Extent Heap::RemoveLive(Block* block) {
  const Extent extent{block->range(), block->region, block->epoch};
  if (block->below->state == Block::State::kEdge) {
    DeleteEdge(block->below);
  } else {
    Link(block->below, NewEdge(block->region, block->start));
  }
  if (block->above->state == Block::State::kEdge) {
    DeleteEdge(block->above);
  } else {
    Link(NewEdge(block->region, block->end()), block->above);
  }
  slab_.Delete(block);
  return extent;
}

std::vector<Extent> Heap::RemoveCompleted(Epoch completed, size_t most) {
  std::vector<std::pair<Block*, Range>> parts;
  ForEachFree(kAlignment, [&](Block& block) {
    const Bytes tail = block.TailUpTo(completed);
    if (tail) parts.emplace_back(&block, Range{block.end() - tail, tail});
    return --most > 0;
  });
  std::vector<Extent> extents;
  extents.reserve(parts.size());
  for (const auto& [source, range] : parts) {
    extents.push_back(Remove(source, range));
    extents.back().epoch = kSettled;
  }
  return extents;
}

Block* Heap::NewUnlinked(Range range, Epoch epoch) {
  Block* const block = slab_.New();
  *block = Block();
  block->start = range.start;
  block->size = range.size;
  block->epoch = epoch;
  block->state = Block::State::kLive;
  return block;
}

void Heap::SetFrontier(RegionId region, Address frontier) {
  if (std::exchange(frontiers_[ClassIndex(region)], frontier) == frontier) return;
  if (Block* const former = BucketsOf(ClassOf(region)).last_resort()) Rebucket(former);
  if (Block* const present = FreeBlockAt(region, frontier)) Rebucket(present);
}

Bytes Heap::FreeAt(RegionId region, Address edge) const {
  const Block* const block = FreeBlockAt(region, edge);
  return block != nullptr ? block->size : Bytes();
}

Block* Heap::FreeBlockAt(RegionId region, Address edge) const {
  const auto found = edges_.find({region, edge});
  if (found == edges_.end()) return nullptr;
  Block* const block =
      found->second->below != nullptr ? found->second->below : found->second->above;
  return block->is_free() ? block : nullptr;
}

Block* Heap::NewEdge(RegionId region, Address address) {
  Block* const edge = NewUnlinked({address, Bytes()}, kSettled);
  edge->region = region;
  edge->state = Block::State::kEdge;
  if (spare_nodes_.empty()) {
    TARN_CHECK(edges_.emplace(std::pair(region, address), edge).second);
    return edge;
  }
  Edges::node_type& node = spare_nodes_.back();
  node.key() = {region, address};
  node.mapped() = edge;
  TARN_CHECK(edges_.insert(std::move(node)).inserted);
  spare_nodes_.pop_back();
  return edge;
}

void Heap::DeleteEdge(Block* edge) {
  spare_nodes_.push_back(edges_.extract({edge->region, edge->start}));
  slab_.Delete(edge);
}

void Heap::CheckInvariants() const {
  Bytes walked;
  Walk([&](const Block& block) {
    TARN_CHECK(block.size && RoundDown(block.size, kAlignment) == block.size);
    TARN_CHECK(block.below->above == &block && block.below->end() == block.start);
    TARN_CHECK(block.above->below == &block && block.above->start == block.end());
    TARN_CHECK(block.below->region == block.region && block.above->region == block.region);
    if (!block.is_free()) return;
    TARN_CHECK(!block.below->is_free());
    TARN_CHECK(block.cold < block.size && (!block.cold || block.cold_epoch <= block.epoch));
    walked += block.size;
  });
  Bytes listed;
  ForEachFree(kAlignment, [&](const Block& block) {
    TARN_CHECK(block.is_free());
    TARN_CHECK(block.bucket == Buckets::IndexOf(block.size) || block.bucket == BucketOf(&block));
    listed += block.size;
    return true;
  });
  TARN_CHECK(walked == free_bytes_ && listed == free_bytes_);
}

}  // namespace tarn
