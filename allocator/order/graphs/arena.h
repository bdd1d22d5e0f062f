// The memory of one pool that a graph, or several that share the pool, reuse among their nodes.
#ifndef TARN_ALLOCATOR_ORDER_GRAPHS_ARENA_H_
#define TARN_ALLOCATOR_ORDER_GRAPHS_ARENA_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/order/graphs/node_clocks.h"
#include "allocator/order/pool_caches.h"

namespace tarn {

// A shard whose timeline completes nothing for as long as this exists.
class GraphHold {
 public:
  explicit GraphHold(PinnedShard shard) : shard_(std::move(shard)) {
    shard_->timeline().Hold();
    epoch_ = shard_->timeline().open();
  }
  ~GraphHold() { shard_->timeline().Release(); }
  GraphHold(const GraphHold&) = delete;
  GraphHold& operator=(const GraphHold&) = delete;

  Shard& shard() const { return *shard_; }
  Ticket ticket() const { return {&shard_->timeline(), epoch_}; }

 private:
  PinnedShard shard_;
  Epoch epoch_ = kSettled;
};

// Tells the streams of a capture apart, since the driver then gives no ids.
struct CapturingStream {
  // The stream that `handle` means in `user`.
  static CapturingStream Of(StreamHandle handle, std::thread::id user) {
    return {handle, handle == kPerThreadStream ? user : std::thread::id()};
  }
  bool operator==(const CapturingStream&) const = default;

  StreamHandle handle{};
  std::thread::id thread;
};

// A place in a capture: after the nodes of `clock`.
struct Point {
  CaptureId capture{};
  Clock clock;
  // An allocation's stream. A free that has one serves no other stream of its capture.
  std::optional<CapturingStream> stream;
};

// A free in a capture is parked with its point. An allocation moves into the shard's heap just the
// frees that it comes after, and is then served like any stream's.
//
// Thread-safe. Its lock, which only captures take, comes before every other.
class Arena {
 public:
  // Finds memory for the request on the arena's shard, or returns null.
  using Serve = std::function<Result<Address>()>;

  // Lists every capture that may still use what it has freed here.
  using InProgress = std::function<std::vector<CaptureId>()>;

  Arena(PoolCaches& pool, std::shared_ptr<GraphHold> hold) : pool_(pool), hold_(std::move(hold)) {}
  // The graphs are gone.
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  Shard& shard() const { return hold_->shard(); }
  Ticket ticket() const { return hold_->ticket(); }

  Result<Address> Allocate(const Request& request, const Point& now, const InProgress& in_progress,
                           const Serve& serve);

  void Park(std::vector<Extent> extents, Point after);
  // Takes back a block that outlived its capture and is out of use, apart from the graphs' own.
  // Unlike the other calls, this one may be made under any lock.
  void Return(std::vector<Extent> extents);
  // The pool has lost its memory.
  void Clear();

 private:
  struct Parked {
    std::vector<Extent> extents;
    Point after;
  };

  void ParkLocked(std::vector<Extent> extents, Point after) TARN_REQUIRES(mutex_);
  void Arrange(const Point& now, std::span<const CaptureId> in_progress) TARN_REQUIRES(mutex_);
  void AcceptReturns() TARN_REQUIRES(mutex_);
  void Unpark(const Parked& parked, Shard& shard, Epoch epoch);
  void GiveBackAllBut(std::span<const Range> own);

  PoolCaches& pool_;
  const std::shared_ptr<GraphHold> hold_;
  SpinLock returns_lock_;
  std::vector<Parked> returns_ TARN_GUARDED_BY(returns_lock_);
  Mutex mutex_;
  std::vector<Parked> parked_ TARN_GUARDED_BY(mutex_);
  Point heap_after_ TARN_GUARDED_BY(mutex_);  // Covers every free block in the shard's heap.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_GRAPHS_ARENA_H_
