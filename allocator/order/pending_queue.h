// Freed blocks that no stream may reuse until work on other streams has finished.
#ifndef TARN_ALLOCATOR_ORDER_PENDING_QUEUE_H_
#define TARN_ALLOCATOR_ORDER_PENDING_QUEUE_H_

#include <atomic>
#include <functional>
#include <map>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/order/shard.h"
#include "allocator/policy/shortage.h"

namespace tarn {

// Thread-safe. Its lock is taken before a shard's.
class PendingQueue {
 public:
  struct Entry {
    std::vector<Extent> extents;
    std::vector<Ticket> tickets;
    // Where the extents go once the tickets are done, and the closed epoch that they have there.
    Shard* home = nullptr;
    Epoch epoch = kSettled;
    PinnedShard keeper;  // The home, if it has to stay with its stream until they arrive.
    // Runs just before they go, perhaps under the queue's lock. It may take the extents away.
    std::function<void(std::vector<Extent>&)> on_done;
  };

  explicit PendingQueue(PoolTraits& traits) : traits_(traits) {}

  // Sends the entry home at once if its tickets are done.
  void Push(Entry entry);

  // Polls, and sends home what is done. Fails only with a sticky error.
  Code Drain();

  Bytes bytes() const { return bytes_.load(); }
  Bytes BytesBehind(Timeline& timeline);
  Backlog Survey();
  // Leaves out what graphs hold.
  std::map<StreamId, Bytes> BytesByStream();
  // Appends what graphs hold.
  void ListHeld(std::vector<Extent>& extents);

  // Forgets every entry.
  void Clear();

 private:
  // The entries whose last ticket is on one timeline.
  struct Line {
    std::multimap<Epoch, Entry> entries;
    Bytes bytes;
  };

  static bool DropDoneTickets(Entry& entry);
  void SendHome(Entry& entry);
  void Enqueue(Entry entry) TARN_REQUIRES(mutex_);

  PoolTraits& traits_;
  Mutex mutex_;
  std::map<Timeline*, Line> lines_ TARN_GUARDED_BY(mutex_);
  std::atomic<Bytes> bytes_{};  // Changes under the lock, and falls only after delivery.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_PENDING_QUEUE_H_
