// One graph, from Tarn's first call in its capture until it and its executables are gone.
#ifndef TARN_ALLOCATOR_ORDER_GRAPHS_CAPTURE_H_
#define TARN_ALLOCATOR_ORDER_GRAPHS_CAPTURE_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include "allocator/base/locks.h"
#include "allocator/order/graphs/arena.h"
#include "allocator/order/graphs/node_clocks.h"

namespace tarn {

// Thread-safe. No other lock is taken under its own.
class Capture {
 public:
  // Where and when in this capture a live block was allocated.
  struct Origin {
    Arena* arena = nullptr;
    Clock clock;
    CapturingStream stream;
  };

  Capture(CaptureId id, std::shared_ptr<GraphHold> hold) : id_(id), hold_(std::move(hold)) {}

  CaptureId id() const { return id_; }
  const std::shared_ptr<GraphHold>& hold() const { return hold_; }

  // The pool for allocations that name none, or null.
  std::atomic<Pool*>& chosen_pool() { return chosen_pool_; }

  // Whether a block in a view has been parked with no barrier after its last use.
  std::atomic<bool>& has_parked_bare_view() { return has_parked_bare_view_; }

  Result<Point> PointAfter(Driver& driver, std::span<const NodeHandle> frontier) {
    const Guard guard(mutex_);
    TARN_TRY(clock, clocks_.Of(driver, frontier));
    return Point{id_, std::move(*clock)};
  }

  Arena* ArenaOf(const PoolCaches& pool) {
    const Guard guard(mutex_);
    const auto found = arenas_.find(&pool);
    return found != arenas_.end() ? found->second.get() : nullptr;
  }
  // Returns the arena that the pool has, which another thread may have set first.
  Arena& SetArena(const PoolCaches& pool, const std::shared_ptr<Arena>& arena) {
    const Guard guard(mutex_);
    return *arenas_.emplace(&pool, arena).first->second;
  }

  void SetOrigin(Address block, Origin origin) {
    const Guard guard(mutex_);
    origins_[block] = std::move(origin);
  }
  bool HasOrigin(Address block) {
    const Guard guard(mutex_);
    return origins_.contains(block);
  }
  std::optional<CapturingStream> OriginStream(Address block) {
    const Guard guard(mutex_);
    const auto found = origins_.find(block);
    return found != origins_.end() ? std::optional(found->second.stream) : std::nullopt;
  }
  std::optional<Origin> TakeOrigin(Address block) {
    const Guard guard(mutex_);
    auto node = origins_.extract(block);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }

  // The capture has ended, so there will be no more questions about its nodes.
  void ForgetNodes() {
    const Guard guard(mutex_);
    clocks_ = {};
    origins_ = {};
  }

 private:
  const CaptureId id_;
  const std::shared_ptr<GraphHold> hold_;
  std::atomic<Pool*> chosen_pool_{nullptr};
  std::atomic<bool> has_parked_bare_view_{false};
  Mutex mutex_;
  NodeClocks clocks_ TARN_GUARDED_BY(mutex_);
  std::map<Address, Origin> origins_ TARN_GUARDED_BY(mutex_);
  std::map<const PoolCaches*, std::shared_ptr<Arena>> arenas_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_GRAPHS_CAPTURE_H_
