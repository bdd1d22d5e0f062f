// Passes a pool's free memory between streams, by way of the settled cache.
#ifndef TARN_ALLOCATOR_POOL_STREAMS_EXCHANGE_H_
#define TARN_ALLOCATOR_POOL_STREAMS_EXCHANGE_H_

#include <vector>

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

// A sum over a pool's caches, each read at a slightly different time.
struct Census {
  StreamCounters calls;
  Bytes allocated;
  Bytes cached;
  Bytes graphs;  // Free in the shards of graphs.
};

// Only memory whose last use has completed changes streams. Thread-safe.
class Exchange {
 public:
  // A smaller request takes this much, for the next ones too, and leaves the rest to other streams.
  static constexpr Bytes kShare = KiB(512);

  Exchange(ShardTable& shards, PoolTag& tag)
      : shards_(shards), tag_(tag), settled_(shards.Settled(tag.device)) {}

  Shard& settled() const { return settled_; }

  // Serves the request from its own cache or the settled one, or returns null.
  Address Take(const Request& request, Bytes reserved);

  // Moves completed free blocks from every stream but the requester's, which may be null, to the
  // settled cache. The streams are asked to fence the rest, and their next frees. Fails only with
  // a sticky error.
  Code Collect(const Shard* requester, Effort effort, Bytes reserved);

  // Hands the requester the settled blocks, which can then merge with its own.
  void Absorb(Shard& requester, Effort effort);

  // Moves the free blocks of every stream but the requester's to `pending`. Graphs keep theirs.
  void Confiscate(const Shard& requester, PendingQueue& pending);

  Census Count() const;
  // The free bytes in every cache but `excepted`'s.
  Backlog FreeOutside(const Shard& excepted) const;

  // The bytes that each stream may leave unfenced, so that all together strand little.
  Bytes UnfencedBound(Bytes reserved) const { return reserved / (32 * (shards_.size() + 1)); }

 private:
  ShardTable& shards_;
  PoolTag& tag_;
  Shard& settled_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_STREAMS_EXCHANGE_H_
