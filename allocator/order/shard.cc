#include "allocator/order/shard.h"

#include <algorithm>

namespace tarn {

void Shard::Adopt(PoolTraits& traits, std::span<const Extent> extents, Epoch epoch) {
  WithCache(traits, [&](Cache& cache) {
    for (const Extent& extent : extents) {
      const Block& merged = cache.heap().Add({extent.range, extent.region, epoch});
      if (epoch > timeline_.fenced() && cache.GateWantsFence(merged, timeline_)) {
        timeline_.RequestFence(epoch);
      }
    }
  });
}

PinnedShard Shard::KeepThrough(PoolTraits& traits, Epoch epoch) {
  WithCache(traits, [&](Cache& cache) {
    cache.KeepThrough(epoch);
    ++pins_;
  });
  return PinnedShard(this);
}

Ticket Shard::Fence(PoolTraits& traits, StreamHandle stream) {
  WithCache(traits, [](Cache& cache) { ++cache.counters().fences; });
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

void Shard::RemoveCache(const PoolTraits& traits) {
  const Guard guard(lock_);
  Cache* const cache = Find(traits.pool);
  if (cache == nullptr) return;
  cache->UncountTensors();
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

PinnedShard Shard::PinIfStreamHasFreeBytes(const PoolTraits& traits) {
  const Guard guard(lock_);
  const Cache* const cache = Find(traits.pool);
  if (cache == nullptr || !cache->cached() || !is_streams()) return nullptr;
  ++pins_;
  return PinnedShard(this);
}

std::optional<StreamId> Shard::TryReassign(StreamId id, Shard& settled) {
  const Guard guard(lock_);
  if (id_ == kNoStream || pins_ != 0 || !timeline_.idle() ||
      !std::ranges::all_of(caches_, &Cache::empty)) {
    return std::nullopt;
  }
  for (const auto& cache : caches_) {
    const StreamCounters& counters = cache->counters();
    settled.WithCache(cache->traits(), [&](Cache& sum) { sum.counters() += counters; });
  }
  const Guard settled_guard(settled.lock_);
  settled.of_destroyed_pools_ += std::exchange(of_destroyed_pools_, {});
  default_cache_ = nullptr;
  caches_.clear();
  handle_.store({});
  timeline_.set_stream(ShownAs(id));
  return std::exchange(id_, id);
}

Cache& Shard::AddCache(PoolTraits& traits) {
  Cache& cache = *caches_.emplace_back(std::make_unique<Cache>(traits));
  if (traits.is_default && traits.device == context().device) default_cache_ = &cache;
  return cache;
}

}  // namespace tarn
