// The shards of all streams, by id.
#ifndef TARN_ALLOCATOR_ORDER_SHARD_TABLE_H_
#define TARN_ALLOCATOR_ORDER_SHARD_TABLE_H_

#include <array>
#include <atomic>
#include <unordered_map>

#include "allocator/base/locks.h"
#include "allocator/base/stable_list.h"
#include "allocator/order/shard.h"
#include "allocator/policy/handover.h"

namespace tarn {

// Thread-safe. A stream that has been seen before is found without the table's lock.
class ShardTable {
 public:
  explicit ShardTable(Driver& driver) : driver_(driver) {}

  // Probably the shard of `id`; otherwise null or another stream's.
  Shard* Guess(StreamId id) const { return recent_[Slot(id)].load(std::memory_order_acquire); }

  // Null if the stream has no shard.
  PinnedShard Pin(StreamId id);
  PinnedShard PinOrAdd(StreamId id, const Context& context);

  Shard& Settled(DeviceId device);

  // Settled ones included.
  const StableList<Shard>& all() const { return shards_; }
  // Without the settled ones.
  size_t size() const { return size_.load(std::memory_order_relaxed); }

  bool are_few() const { return AreFew(size()); }
  // Where the latest look ended.
  using Cursor = StableList<Shard>::Iterator;

  // Calls `visit(Shard&)` until it is false: on all shards if they are few, and otherwise on as
  // many as a bounded search may.
  template <typename Visit>
  void Look(Cursor& cursor, Visit visit) const {
    const bool sees_all = are_few();
    if (sees_all) cursor = shards_.begin();
    for (size_t seen = 0; sees_all ? cursor != shards_.end() : seen < kTuning.streams_per_turn;
         ++seen) {
      if (cursor == shards_.end()) cursor = shards_.begin();
      Shard& shard = *cursor;
      ++cursor;
      if (!visit(shard)) return;
    }
  }

  // For a new block, so that FindLive looks there first.
  void NoteOwner(Address start, Shard& shard) {
    std::atomic<Shard*>& owner = OwnerNear(start);
    if (owner.load(std::memory_order_relaxed) != &shard) [[unlikely]]
      owner.store(&shard, std::memory_order_release);
  }

  // Calls `action(Shard&, Cache&, LiveEntry&)`, under the shard's lock, on the live block that
  // starts at `start`. False if there is none.
  template <typename Action>
  [[gnu::always_inline]] bool FindLive(Address start, Action action) {
    Shard* const likely = OwnerNear(start).load(std::memory_order_acquire);
    if (likely != nullptr && likely->IfLive(start, action)) [[likely]]
      return true;
    for (Shard& shard : shards_) {
      if (&shard != likely && shard.IfLive(start, action)) return true;
    }
    return false;
  }

  // The caller excludes all other use of the pool.
  void RemoveCaches(const PoolTraits& traits);

 private:
  static constexpr size_t kSlots = 1 << 14;
  static constexpr int kOwnerBits = 14;

  static size_t Slot(StreamId id) { return static_cast<uint64_t>(id) % kSlots; }
  // Blocks that start within 64 KiB of each other mostly belong to one stream.
  std::atomic<Shard*>& OwnerNear(Address start) {
    return owners_[(start.value() >> 16) * 0x9E3779B97F4A7C15U >> (64 - kOwnerBits)];
  }
  PinnedShard PinListed(StreamId id) TARN_REQUIRES(mutex_);
  Shard& Add(StreamId id, const Context& context) TARN_REQUIRES(mutex_);
  Shard& SettledLocked(DeviceId device) TARN_REQUIRES(mutex_);

  std::array<std::atomic<Shard*>, kSlots> recent_{};
  std::array<std::atomic<Shard*>, size_t{1} << kOwnerBits> owners_{};
  std::array<std::atomic<Shard*>, static_cast<size_t>(kHost) + 1>
      settled_{};  // Set under the lock.
  Driver& driver_;
  Mutex mutex_;
  StableList<Shard> shards_;
  std::atomic<size_t> size_{0};
  Cursor next_to_reassign_ TARN_GUARDED_BY(mutex_){nullptr};
  std::unordered_map<StreamId, Shard*> by_id_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_SHARD_TABLE_H_
