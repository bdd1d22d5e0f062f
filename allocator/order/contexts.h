// The contexts that Tarn has seen, and the fences and waits that span a whole context.
#ifndef TARN_ALLOCATOR_ORDER_CONTEXTS_H_
#define TARN_ALLOCATOR_ORDER_CONTEXTS_H_

#include <bitset>
#include <optional>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/base/stable_list.h"
#include "allocator/order/shard_table.h"
#include "allocator/order/timeline.h"

namespace tarn {

// Devices are numbered below kHost.
using DeviceSet = std::bitset<static_cast<size_t>(kHost) + 1>;

inline DeviceSet Only(DeviceId device) { return DeviceSet().set(static_cast<size_t>(device)); }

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
  // The same tickets with no fence, which breaks no capture. A later fence or wait serves them.
  std::vector<Ticket> UnfencedTickets(DeviceSet devices);
  Ticket UnfencedTicket(const Context& context) { return TimelineOf(context).Close(); }
  Timeline& TimelineOf(const Context& context) { return EntryOf(context).timeline; }
  // The latest fence of each stream and context, where it is not known to be done.
  std::vector<Ticket> Outstanding(DeviceSet devices);

  // Queues the zeroing of `range` on a stream of Tarn's own in `context`, behind all the work that
  // `after` has queued. Unless that is no device, it invalidates captures as a fence does.
  Result<Ticket> ZeroLater(const Context& context, Range range, DeviceSet after);

  // Has `stream` wait on the device for all the work that `devices` have queued. It invalidates
  // captures as a fence does.
  Code QueueWaitOn(StreamHandle stream, DeviceSet devices);

  // A non-blocking stream for Tarn's own short jobs, which the caller waits for.
  Result<StreamHandle> ServiceStream(const Context& context);

  // Those that have ended and are not yet abandoned. It asks the driver about each.
  std::vector<Context> Ended();
  // Completes every timeline of an ended context. It stays in Ended() until Forget.
  void Abandon(const Context& context);
  void Forget(const Context& context);
  bool IsForgotten(const Context& context);
  std::optional<Context> AliveOn(DeviceId device);

 private:
  struct Entry {
    Entry(Driver& driver, const Context& context)
        : timeline(driver, context, kNoStream), zeroed(driver, context, kNoStream) {}
    Timeline timeline;
    std::atomic<StreamHandle> service{};
    std::atomic<StreamHandle> zeroing{};  // No caller waits for it, as they do for `service`.
    Timeline zeroed;                      // Of that stream.
    std::atomic<bool> forgotten{false};
  };

  Entry* Find(const Context& context);
  Entry& EntryOf(const Context& context);
  Result<StreamHandle> OwnStream(Entry& entry, std::atomic<StreamHandle>& slot);
  // Finding which are empty takes every shard's lock.
  enum class EmptyShards : uint8_t { kClosed, kLeftIdle };
  std::vector<Ticket> CloseStreams(DeviceSet devices, EmptyShards empty);

  Driver& driver_;
  ShardTable& shards_;
  Mutex mutex_;  // Held to add an entry or its stream.
  StableList<Entry> entries_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_CONTEXTS_H_
