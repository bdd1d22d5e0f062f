// The contexts that Tarn has seen, and the fences and waits that span a whole context.
#ifndef TARN_ALLOCATOR_POOL_CONTEXTS_H_
#define TARN_ALLOCATOR_POOL_CONTEXTS_H_

#include <bitset>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/base/stable_list.h"
#include "allocator/pool/shard_table.h"
#include "allocator/pool/timeline.h"

namespace tarn {

inline constexpr size_t kMaxDevices = 64;
using DeviceSet = std::bitset<kMaxDevices>;

// A fence behind all the work of some contexts, destroyed streams' too.
class ContextFence {
 public:
  // Whether the fence has completed. If so, every earlier free on those contexts counts as
  // complete.
  Result<bool> Poll(Driver& driver);

 private:
  friend class Contexts;
  std::vector<Ticket> contexts_;
  std::vector<Ticket> streams_;
};

// Fence, Tickets and Synchronize invalidate any graph capture in the contexts. Thread-safe.
class Contexts {
 public:
  Contexts(Driver& driver, ShardTable& shards) : driver_(driver), shards_(shards) {}
  ~Contexts();
  Contexts(const Contexts&) = delete;
  Contexts& operator=(const Contexts&) = delete;

  void Add(const Context& context);

  Result<ContextFence> Fence(DeviceSet devices);
  // The same fence, for the one block that waits on these tickets.
  Result<std::vector<Ticket>> Tickets(DeviceSet devices);
  Status Synchronize(DeviceSet devices);

  // Zeroes `range` and waits for that alone. `context` is current.
  Status ZeroNow(const Context& context, Range range);

 private:
  struct Entry {
    Entry(Driver& driver, const Context& context) : timeline(driver, context) {}
    Timeline timeline;
    std::atomic<StreamHandle> zeroing{};
  };

  Entry& EntryOf(const Context& context);
  std::vector<Ticket> CloseStreams(DeviceSet devices);

  Driver& driver_;
  ShardTable& shards_;
  Mutex mutex_;  // Held to add an entry or its stream.
  StableList<Entry> entries_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CONTEXTS_H_
