// All the caches of one pool, and the passing of free memory between them.
#ifndef TARN_ALLOCATOR_ORDER_POOL_CACHES_H_
#define TARN_ALLOCATOR_ORDER_POOL_CACHES_H_

#include <atomic>
#include <optional>
#include <vector>

#include "allocator/order/contexts.h"
#include "allocator/order/pending_queue.h"
#include "allocator/order/shard_table.h"
#include "allocator/policy/handover.h"

namespace tarn {

// Whom a block is for.
struct Requester {
  Shard& shard;                        // Pinned, or settled.
  Context context;                     // On the pool's device.
  std::optional<StreamHandle> stream;  // The shard's, if it is not settled or a graph's.
};

// A sum over a pool's caches, each read at a slightly different time.
struct CacheTotals {
  StreamCounters calls;
  Bytes allocated;
  Bytes cached;
  Bytes graphs;  // Free in the shards and arenas of graphs.
};

// Memory changes streams by way of the settled cache, once its last use has completed, or else
// behind a wait on the device. Thread-safe.
class PoolCaches {
 public:
  PoolCaches(ShardTable& shards, PoolTraits& traits)
      : shards_(shards),
        traits_(traits),
        settled_(shards.Settled(traits.device)),
        pending_(traits) {}

  ShardTable& shards() const { return shards_; }
  PoolTraits& traits() const { return traits_; }
  Shard& settled() const { return settled_; }
  PendingQueue& pending() { return pending_; }

  // The bytes that arenas have set aside, outside any heap.
  void CountParked(Bytes added, Bytes removed) { parked_ += added.count() - removed.count(); }

  // Whether a recent Collect left much of the pool waiting for other streams' work.
  bool contended() const { return contended_for_.load(std::memory_order_relaxed) != 0; }

  // Under the lock of the shard that has `own`.
  TakeFacts FactsFor(Cache& own) const {
    return {own.held(), shards_.size(), contended(), own.TookMuchLately()};
  }

  // Readies the requester's cache for a miss. Returns whether it has yet to allocate.
  bool Prepare(Shard& requester, Bytes reserved);
  // Serves the request from that cache or the settled one, or returns null.
  Address Take(Shard& requester, const Request& request);

  // These exclude each other.

  // Moves completed free blocks from every stream but the requester's, which may be null, to the
  // settled cache. The streams are asked to fence the rest, and their next frees. A bounded effort
  // takes many streams in turns, and of few spares the small caches. Fails only with a sticky
  // error.
  Code Collect(Shard* requester, Effort effort, Bytes reserved);
  // Hands the requester the settled blocks, which can then merge with its own.
  void GiveSettled(Shard& requester, Effort effort);
  // Takes back those that it has not used.
  void ReturnSettled(Shard& requester);
  // Moves the free blocks of every stream but the requester's to the pending queue, so that they
  // cannot go on reusing them. Graphs keep theirs. Dropped ones then need a context-wide fence.
  void MoveToPending(const Shard& requester, Contexts& contexts, bool with_dropped);
  // Hands the requester what `giver` freed up to the closed `epoch`. The requester's stream has
  // been made to wait for that epoch: on the giver's stream, or on every one.
  enum class Awaited : uint8_t { kOneStream, kEveryStream };
  void GiveAwaited(Shard& requester, Shard& giver, Epoch epoch, Awaited awaited);

  // The other streams of the requester's context that have free bytes, the longest unfenced first.
  std::vector<PinnedShard> Givers(const Shard& requester) const;

  CacheTotals Count() const;
  Backlog BacklogIn(Shard& shard) const;
  // The home addresses of the live blocks.
  std::vector<Extent> ListLive() const;
  // The span of a live block that has been exported.
  std::optional<Range> AnyExported() const;
  // The free bytes that are pending, or in any cache but `excepted`'s.
  Backlog BacklogOf(const Shard& excepted, Bytes pending_before = {});

 private:
  Code CollectFrom(Shard& shard, bool for_request, Effort effort, Bytes bound, Uncollected& left);
  void PassSettled(Shard& from, Shard& to, Effort effort);

  ShardTable& shards_;
  PoolTraits& traits_;
  Shard& settled_;
  PendingQueue pending_;
  std::atomic<uint64_t> parked_{0};
  ShardTable::Cursor next_to_collect_{nullptr};
  Shard* last_requester_ = nullptr;
  std::atomic<unsigned> contended_for_{0};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_POOL_CACHES_H_
