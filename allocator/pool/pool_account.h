// A pool's reserved bytes and limit. It books driver calls and waits to the streams that caused
// them.
#ifndef TARN_ALLOCATOR_POOL_POOL_ACCOUNT_H_
#define TARN_ALLOCATOR_POOL_POOL_ACCOUNT_H_

#include <atomic>

#include "allocator/order/shard.h"
#include "allocator/profile/observer.h"

namespace tarn {

// Thread-safe.
class PoolAccount {
 public:
  PoolAccount(Observer& observer, PoolTraits& traits, Bytes limit)
      : observer_(observer), traits_(traits), limit_(limit) {}

  // The pool never grows past it.
  Bytes limit() const { return limit_.load(); }
  void SetLimit(Bytes limit) { limit_.store(limit); }

  Bytes reserved() const { return reserved_.load(); }
  Bytes peak_reserved() const { return peak_reserved_.load(); }
  void SetReserved(Bytes reserved) {
    const Bytes before = reserved_.exchange(reserved);
    RaiseTo(peak_reserved_, reserved);
    if (is_for_tensors_) traits_.tensors->ChangeReserved(before, reserved);
  }
  // It excludes SetReserved. `pages` are those that the pool has now.
  void ReserveForTensors(uint64_t pages) {
    if (is_for_tensors_.exchange(true)) return;
    traits_.tensors->ChangeReserved({}, reserved());
    traits_.tensors->CountPages(PoolEvent::Kind::kPagesCreated, pages, {});
  }
  void ResetPeak() { peak_reserved_.store(reserved()); }

  // As in PoolStats.
  Bytes paused() const { return paused_.load(); }
  Bytes host_buffers() const { return host_buffers_.load(); }
  bool has_host_copy() const { return has_host_copy_.load(); }
  void SetPaused(Bytes paused, Bytes host_buffers, bool has_host_copy) {
    paused_.store(paused);
    host_buffers_.store(host_buffers);
    has_host_copy_.store(has_host_copy);
  }

  void Book(PoolEvent::Kind kind, Shard& shard, uint64_t pages, Duration time) {
    using enum PoolEvent::Kind;
    shard.WithCache(traits_, [&](Cache& cache) {
      cache.counters().pages += {
          .created = kind == kPagesCreated ? pages : 0,
          .moved = kind == kPagesMoved ? pages : 0,
          .released = kind == kPagesReleased ? pages : 0,
          .driver_time = kind == kWaited ? Duration() : time,
          .waits = kind == kWaited ? 1U : 0U,
          .wait_time = kind == kWaited ? time : Duration(),
      };
    });
    if (is_for_tensors_) traits_.tensors->CountPages(kind, pages, time);
    observer_.OnPoolEvent({kind, traits_.id, traits_.device, shard.timeline().stream(), pages,
                           reserved(), time, limit_.load()});
  }

 private:
  Observer& observer_;
  PoolTraits& traits_;
  std::atomic<Bytes> limit_;
  std::atomic<Bytes> reserved_{};
  std::atomic<Bytes> peak_reserved_{};
  std::atomic<Bytes> paused_{};
  std::atomic<Bytes> host_buffers_{};
  std::atomic<bool> has_host_copy_{false};
  std::atomic<bool> is_for_tensors_{false};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_POOL_ACCOUNT_H_
