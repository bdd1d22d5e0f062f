// Everything that Tarn keeps for one stream, under one lock.
#ifndef TARN_ALLOCATOR_ORDER_SHARD_H_
#define TARN_ALLOCATOR_ORDER_SHARD_H_

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/order/cache.h"
#include "allocator/order/timeline.h"

namespace tarn {

// The shards of graphs have ids from here up, which no stream has.
inline constexpr StreamId kFirstGraphId{uint64_t{1} << 63};

class Shard;
struct Unpinner {
  void operator()(Shard* shard) const;
};
using PinnedShard = std::unique_ptr<Shard, Unpinner>;

// Each device also has a settled shard, for kNoStream, whose free blocks no queued work uses.
//
// A shard is never deleted, so a stale pointer to it is harmless. But once empty and idle it may be
// reassigned to another stream of its context: a caller either passes the id that it expects, or
// holds a pin. Thread-safe. The lock is held over no driver call, and over no other lock but the
// settled shard's and that of TensorCounts.
class alignas(64) Shard {
 public:
  Shard(Driver& driver, StreamId id, const Context& context)
      : id_(id), timeline_(driver, context, ShownAs(id)) {}

  Timeline& timeline() { return timeline_; }
  const Context& context() const { return timeline_.context(); }

  // Neither the settled shard nor a graph's.
  [[gnu::always_inline]] bool is_streams() const {
    return timeline_.stream() != kNoStream && timeline_.stream() != kGraphs;
  }

  // The fast path. A null `pool` is the default one. The start is null if the slow path has to
  // decide.
  [[gnu::always_inline]] BlockInfo TryAllocate(StreamId id, const Pool* pool, Bytes size,
                                               Label label, Word word) {
    if (size - Bytes(1) >= kLargestRequest) [[unlikely]]
      return {};
    const Guard guard(lock_);
    Cache* const cache = pool == nullptr ? default_cache_ : Find(pool);
    if (id != id_ || cache == nullptr) [[unlikely]]
      return {};
    cache->FreeDropped(timeline_);
    if (timeline_.fence_due()) [[unlikely]]
      return {};
    const Address start = cache->AllocateQuickly(size, label, word);
    return {start, size, label, cache->traits().id, cache->traits().device, id};
  }

  // Frees a block of this stream that needs nothing but its order. If a fence is then due, it calls
  // `fence(Timeline&)` with no lock held. False if there is no such block.
  template <typename Fence>
  [[gnu::always_inline]] bool FreeInOrder(StreamId id, Address start, BlockInfo& info,
                                          Fence fence) {
    const Freed freed = TryFree(id, start, info);
    if (freed == Freed::kYesAndWantsFence) [[unlikely]] {
      fence(timeline_);
      Unpin();
    }
    return freed != Freed::kNo;
  }

  // Each of these runs `action(Cache&)` under the lock.

  // Makes the cache if there is none.
  template <typename Action>
  decltype(auto) WithCache(PoolTraits& traits, Action action) {
    const Guard guard(lock_);
    Cache* const cache = Find(traits.pool);
    return action(cache != nullptr ? *cache : AddCache(traits));
  }
  template <typename Action>
  void IfCache(const PoolTraits& traits, Action action) {
    const Guard guard(lock_);
    if (Cache* const cache = Find(traits.pool)) action(*cache);
  }
  // Stops at the first cache for which `action` is true.
  template <typename Action>
  bool AnyCache(Action action) {
    const Guard guard(lock_);
    for (const auto& cache : caches_) {
      if (action(*cache)) return true;
    }
    return false;
  }

  // Runs `action(Shard&, Cache&, LiveEntry&)` under the lock, if a live block starts there.
  template <typename Action>
  [[gnu::always_inline]] bool IfLive(Address start, Action& action) {
    const Guard guard(lock_);
    for (const auto& cache : caches_) {
      Cache::LiveEntry* const entry = cache->Live(start);
      if (entry == nullptr) continue;
      action(*this, *cache, *entry);
      return true;
    }
    return false;
  }

  // Makes `extents` free blocks that this stream may reuse at once and others after `epoch`.
  void Adopt(PoolTraits& traits, std::span<const Extent> extents, Epoch epoch);

  // As Cache::KeepThrough, for bytes that are yet to arrive. The shard is pinned until they do.
  PinnedShard KeepThrough(PoolTraits& traits, Epoch epoch);

  // Fences `stream`, which is this pinned shard's, on behalf of a pool.
  Ticket Fence(PoolTraits& traits, StreamHandle stream);

  // The handle that the stream's calls have named. Tarn only reports it.
  std::atomic<StreamHandle>& handle() { return handle_; }

  StreamStats Stats();
  // Its live blocks, if any, are forgotten.
  void RemoveCache(const PoolTraits& traits);

  [[nodiscard]] bool TryPin(StreamId id);
  PinnedShard PinIfStreamHasFreeBytes(const PoolTraits& traits);
  void Unpin() { --pins_; }

  // If the shard is empty, idle and unpinned, gives it to stream `id`, adds its counters to those
  // of `settled`, and returns its former id.
  std::optional<StreamId> TryReassign(StreamId id, Shard& settled);

 private:
  static StreamId ShownAs(StreamId id) {
    return id >= kFirstGraphId && id != kNoStream ? kGraphs : id;
  }

  // If a fence is wanted, the shard is left pinned for it.
  [[gnu::always_inline]] Freed TryFree(StreamId id, Address start, BlockInfo& info) {
    const Guard guard(lock_);
    if (id != id_) [[unlikely]]
      return Freed::kNo;
    for (const auto& cache : caches_) {
      const Freed freed = cache->TryFree(start, timeline_, info);
      if (freed == Freed::kNo) [[unlikely]]
        continue;
      info.owner = id;
      if (freed == Freed::kYes && !timeline_.fence_due()) [[likely]]
        return Freed::kYes;
      ++cache->counters().fences;
      ++pins_;
      return Freed::kYesAndWantsFence;
    }
    return Freed::kNo;
  }

  Cache* Find(const Pool* pool) const TARN_REQUIRES(lock_) {
    for (const auto& cache : caches_) {
      if (cache->traits().pool == pool) return cache.get();
    }
    return nullptr;
  }
  Cache& AddCache(PoolTraits& traits) TARN_REQUIRES(lock_);

  SpinLock lock_;
  std::atomic<uint32_t> pins_{0};  // Rises only under the lock.
  StreamId id_ TARN_GUARDED_BY(lock_);
  Cache* default_cache_ TARN_GUARDED_BY(lock_) = nullptr;
  std::vector<std::unique_ptr<Cache>> caches_ TARN_GUARDED_BY(lock_);
  Timeline timeline_;
  std::atomic<StreamHandle> handle_{};
  StreamCounters of_destroyed_pools_ TARN_GUARDED_BY(lock_);
};

inline void Unpinner::operator()(Shard* shard) const { shard->Unpin(); }

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_SHARD_H_
