// Passes a pool's free memory between streams, by way of the settled cache.
#ifndef TARN_ALLOCATOR_POOL_STREAMS_EXCHANGE_H_
#define TARN_ALLOCATOR_POOL_STREAMS_EXCHANGE_H_

#include <atomic>
#include <vector>

#include "allocator/pool/streams/contexts.h"
#include "allocator/pool/streams/pending_queue.h"
#include "allocator/pool/streams/shard_table.h"

namespace tarn {

struct Request {
  Shard& shard;     // Pinned, or settled.
  Context context;  // On the pool's device.
  Order order;
};

// While the device has room, a miss looks at a bounded number of blocks. Before failing, at all.
enum class Effort : uint8_t { kBounded, kFull };

inline size_t BlocksFor(Effort effort) { return effort == Effort::kFull ? SIZE_MAX : 256; }

// A sum over a pool's caches, each read at a slightly different time.
struct Census {
  StreamCounters calls;
  Bytes allocated;
  Bytes cached;
  Bytes graphs;  // Free in the shards of graphs.
};

// Only memory whose last use has completed changes streams.
//
// Bytes that a stream touches are lost to the others for as long as the device lags behind it. So
// while the pool is contended, a stream reuses its own bytes first, and holds no settled ones that
// it does not need. Thread-safe.
class Exchange {
 public:
  // A smaller request takes this much, for the next ones too, and leaves the rest to other streams.
  static constexpr Bytes kShare = KiB(512);

  Exchange(ShardTable& shards, PoolTag& tag)
      : shards_(shards), tag_(tag), settled_(shards.Settled(tag.device)) {}

  Shard& settled() const { return settled_; }

  // Whether a recent Collect left much of the pool waiting for other streams' work.
  bool contended() const { return contended_for_.load(std::memory_order_relaxed) != 0; }
  // Whether a stream takes no more than it needs. Of many streams, few are collected from at a
  // time.
  bool is_frugal() const { return contended() || !shards_.are_few(); }
  // Whether `request` should, in a contended pool, be made of its stream's own pages, even if that
  // means moving them.
  bool SparesSettled(const Request& request) const;

  // Serves the request from its own cache or the settled one, or returns null.
  Address Take(const Request& request, Bytes reserved);

  // Moves completed free blocks from every stream but the requester's, which may be null, to the
  // settled cache, apart from their allowances if the effort is bounded. The streams are asked to
  // fence the rest, and their next frees. A bounded effort takes many streams in turns. Calls
  // exclude each other. Fails only with a sticky error.
  Code Collect(const Shard* requester, Effort effort, Bytes reserved);

  // Hands the requester the settled blocks, which can then merge with its own.
  void Absorb(Shard& requester, Effort effort);

  // Takes back the settled blocks that the requester has not used.
  void Reclaim(Shard& requester);

  // Moves the free blocks of every stream but the requester's to `pending`. Graphs keep theirs.
  void Confiscate(const Shard& requester, Contexts& contexts, PendingQueue& pending);

  Census Count() const;
  // The free bytes in every cache but `excepted`'s.
  Backlog FreeOutside(const Shard& excepted) const;

  // The bytes that each stream may leave unfenced, so that all together strand little.
  Bytes UnfencedBound(Bytes reserved) const { return reserved / (32 * (shards_.size() + 1)); }

 private:
  // Free bytes that a collection had to leave.
  struct Left {
    Bytes unfinished;
    Bytes lagging;  // The part of that which is behind a fence.
  };

  Code CollectFrom(Shard& shard, bool for_request, Effort effort, Bytes bound, Left& left);
  void PassSettled(Shard& from, Shard& to, Effort effort);

  ShardTable& shards_;
  PoolTag& tag_;
  Shard& settled_;
  ShardTable::Cursor next_to_collect_{nullptr};
  std::atomic<unsigned> contended_for_{0};  // Collections, which the pool makes one at a time.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_STREAMS_EXCHANGE_H_
