#include "allocator/pool/streams/shard.h"

#include <algorithm>

namespace tarn {

void Shard::Adopt(PoolTag& tag, std::span<const Extent> extents, Epoch epoch) {
  WithCache(tag, [&](Cache& cache) {
    for (const Extent& extent : extents) {
      const Block& merged = cache.heap().Add({extent.range, extent.region, epoch});
      if (epoch > timeline_.fenced() && cache.GateWantsFence(merged, timeline_)) {
        timeline_.RequestFence(epoch);
      }
    }
  });
}

PinnedShard Shard::KeepThrough(PoolTag& tag, Epoch epoch) {
  WithCache(tag, [&](Cache& cache) {
    cache.KeepThrough(epoch);
    ++pins_;
  });
  return PinnedShard(this);
}

Ticket Shard::Fence(PoolTag& tag, StreamHandle stream) {
  WithCache(tag, [](Cache& cache) { ++cache.counters().fences; });
  return timeline_.Fence(stream).ticket;
}

StreamStats Shard::Stats() {
  const Guard guard(lock_);
  StreamStats stats;
  stats.id = ShownAs(id_);
  stats.device = context().device;
  stats.counters = of_destroyed_pools_;
  for (const auto& cache : caches_) {
    stats.counters += cache->counters();
    stats.cached += cache->cached();
  }
  return stats;
}

void Shard::RemoveCache(const PoolTag& tag) {
  const Guard guard(lock_);
  Cache* const cache = Find(tag.pool);
  if (cache == nullptr) return;
  cache->counters().live = Bytes();
  of_destroyed_pools_ += cache->counters();
  if (cache == default_cache_) default_cache_ = nullptr;
  std::erase_if(caches_, [&](const auto& each) { return each.get() == cache; });
}

bool Shard::TryPin(StreamId id) {
  const Guard guard(lock_);
  if (id == id_) ++pins_;
  return id == id_;
}

std::optional<StreamId> Shard::TryReassign(StreamId id, Shard& settled) {
  const Guard guard(lock_);
  if (id_ == kNoStream || pins_ != 0 || !timeline_.idle() ||
      !std::ranges::all_of(caches_, &Cache::empty)) {
    return std::nullopt;
  }
  for (const auto& cache : caches_) {
    const StreamCounters& counters = cache->counters();
    settled.WithCache(cache->tag(), [&](Cache& heir) { heir.counters() += counters; });
  }
  const Guard settled_guard(settled.lock_);
  settled.of_destroyed_pools_ += std::exchange(of_destroyed_pools_, {});
  default_cache_ = nullptr;
  caches_.clear();
  handle_.store({});
  timeline_.set_stream(ShownAs(id));
  return std::exchange(id_, id);
}

Cache& Shard::AddCache(PoolTag& tag) {
  Cache& cache = *caches_.emplace_back(std::make_unique<Cache>(tag));
  if (tag.is_default && tag.device == context().device) default_cache_ = &cache;
  return cache;
}

}  // namespace tarn
