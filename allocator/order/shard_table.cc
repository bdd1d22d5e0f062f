#include "allocator/order/shard_table.h"

namespace tarn {

PinnedShard ShardTable::Pin(StreamId id) {
  if (Shard* const guess = Guess(id); guess != nullptr && guess->TryPin(id)) {
    return PinnedShard(guess);
  }
  const Guard guard(mutex_);
  return PinListed(id);
}

PinnedShard ShardTable::PinOrAdd(StreamId id, const Context& context) {
  if (PinnedShard shard = Pin(id)) return shard;
  const Guard guard(mutex_);
  if (!by_id_.contains(id)) {
    Shard& added = Add(id, context);
    by_id_[id] = &added;
  }
  return PinListed(id);
}

Shard& ShardTable::Settled(DeviceId device) {
  if (Shard* const shard = settled_.at(static_cast<size_t>(device)).load()) return *shard;
  const Guard guard(mutex_);
  return SettledLocked(device);
}

void ShardTable::RemoveCaches(const PoolTraits& traits) {
  // The lock keeps a reassignment from handing a cache to a shard that has been passed.
  const Guard guard(mutex_);
  for (Shard& shard : shards_) shard.RemoveCache(traits);
}

PinnedShard ShardTable::PinListed(StreamId id) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return nullptr;
  TARN_CHECK(found->second->TryPin(id));
  recent_[Slot(id)].store(found->second, std::memory_order_release);
  return PinnedShard(found->second);
}

Shard& ShardTable::Add(StreamId id, const Context& context) {
  Shard* reassigned = nullptr;
  if (!are_few()) {
    Shard& settled = SettledLocked(context.device);
    std::optional<StreamId> former;
    Look(next_to_reassign_, [&](Shard& shard) {
      if (shard.context() == context) former = shard.TryReassign(id, settled);
      if (former) reassigned = &shard;
      return !former;
    });
    if (former) by_id_.erase(*former);
  }
  if (reassigned != nullptr) return *reassigned;
  ++size_;
  return shards_.Append(driver_, id, context);
}

Shard& ShardTable::SettledLocked(DeviceId device) {
  std::atomic<Shard*>& shard = settled_.at(static_cast<size_t>(device));
  if (shard == nullptr) shard = &shards_.Append(driver_, kNoStream, Context{.device = device});
  return *shard;
}

}  // namespace tarn
