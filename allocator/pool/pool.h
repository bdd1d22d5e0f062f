// The memory of one device under one set of options, shared out among the caches of streams.
#ifndef TARN_ALLOCATOR_POOL_POOL_H_
#define TARN_ALLOCATOR_POOL_POOL_H_

#include <atomic>
#include <optional>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/pool/contexts.h"
#include "allocator/pool/exchange.h"
#include "allocator/pool/options.h"
#include "allocator/pool/page_store.h"
#include "allocator/pool/pending_queue.h"
#include "allocator/pool/ration.h"
#include "allocator/pool/shard_table.h"
#include "allocator/pool/views.h"

namespace tarn {

// Why a request could not be served.
struct Shortage {
  PageStore::Room room;
  Bytes own;  // Free for the requester, but in pieces that do not make the block.
  Backlog backlog;
};

// The slow paths; a hit involves only a shard. Nothing here waits for the device.
//
// Invariant: every byte of every page is in exactly one of a live block, a cache's free block and
// the pending queue, so reserved = allocated + cached + pending.
//
// Thread-safe. The mutex is held over driver calls, and is taken before every other lock.
class Pool {
 public:
  enum class Role : uint8_t { kDefault, kExplicit };

  Pool(Driver& driver, ShardTable& shards, DeviceId device, const DeviceInfo& info,
       const Options& options, Role role);
  // No queued work uses the pool's memory.
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  DeviceId device() const { return tag_.device; }
  const Options& options() const { return options_; }
  PoolTag& tag() { return tag_; }
  Shard& settled() { return exchange_.settled(); }
  PendingQueue& pending() { return pending_; }
  Bytes reserved() const { return reserved_.load(); }

  // The devices whose work may use the pool's memory.
  DeviceSet users() const { return users_.load(); }
  void AddUser(DeviceId device) { users_ |= uint64_t{1} << static_cast<int>(device); }

  // Finds memory for a request that its cache could not serve: settled memory, other streams'
  // completed frees, a view, or new pages. A null address comes with `shortage` filled in.
  Result<Address> Serve(const Request& request, Shortage& shortage);

  // Releases completed, wholly free pages until at most `keep` bytes are reserved. Returns the free
  // bytes that are not yet complete.
  Result<Backlog> Release(Bytes keep);

  // Moves other streams' free blocks to the pending queue, so that they cannot go on reusing them
  // while `requester` waits.
  void Confiscate(Shard& requester);

  // Whether `address` is in the pool's address ranges, in a live block or not.
  bool Contains(Address address);

  void CountWait(Duration time);
  void CountFailure() { ++failed_allocations_; }
  PoolStats Stats();
  void ResetPeaks();
  void CheckInvariants();

 private:
  // What the requester's own free blocks allow.
  struct Plans {
    std::optional<Growth> growth;  // For a free block of the full size.
    Bytes needed;                  // By that growth, or by one in a new region.
    std::optional<Move> move;
  };

  Result<Address> Place(const Request& request, Effort effort, Shortage& shortage)
      TARN_REQUIRES(mutex_);
  Address TakeFromOwn(const Request& request) TARN_REQUIRES(mutex_);
  Plans Plan(const Request& request, bool may_move, Bytes space) TARN_REQUIRES(mutex_);
  std::optional<uint64_t> PriceOfMoving(const Plans& plans, Bytes page_size, Bytes space)
      TARN_REQUIRES(mutex_);
  Result<bool> Grow(const Request& request, Plans& plans, Bytes page_size) TARN_REQUIRES(mutex_);

  Driver& driver_;
  ShardTable& shards_;
  const Options options_;
  PoolTag tag_;
  PendingQueue pending_;
  Exchange exchange_;
  std::atomic<uint64_t> users_{0};
  std::atomic<Bytes> reserved_{};
  std::atomic<uint64_t> failed_allocations_{0};
  std::atomic<uint64_t> waits_{0};
  std::atomic<Duration::rep> wait_time_{0};

  Mutex mutex_;
  PageStore store_ TARN_GUARDED_BY(mutex_);
  Views views_ TARN_GUARDED_BY(mutex_);
  Ration moves_ TARN_GUARDED_BY(mutex_);
  Census census_ TARN_GUARDED_BY(mutex_);    // As of the latest miss.
  Bytes demand_ TARN_GUARDED_BY(mutex_);     // The most allocated at any miss since the last trim.
  Extent frontier_ TARN_GUARDED_BY(mutex_);  // The latest growth.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_POOL_H_
