// The memory of one device under one set of options, shared out among the caches of streams.
#ifndef TARN_ALLOCATOR_POOL_POOL_H_
#define TARN_ALLOCATOR_POOL_POOL_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "allocator/base/gate.h"
#include "allocator/base/locks.h"
#include "allocator/order/pool_caches.h"
#include "allocator/pages/pages.h"
#include "allocator/pool/misses.h"
#include "allocator/pool/options.h"
#include "allocator/pool/overflow_meter.h"
#include "allocator/pool/pool_account.h"

namespace tarn {

// Whether a call may wait for the whole device, which also breaks captures.
enum class Blocking : uint8_t { kForbidden, kAllowed };

// Whether an allocation under `options` can be a free block handed out as it is.
inline bool HasFastPath(const Options& options) {
  return options.zero == ZeroPolicy::kOnRequest && options.debug == DebugMode::kOff &&
         options.backing != Backing::kSeparate && options.backing != Backing::kWhole;
}

// What a pool on a device adds to its `headroom`.
inline Bytes HeadroomForOverflow(const Options& options, Bytes capacity) {
  return options.overflow ? capacity / kTuning.overflow_headroom_divisor : Bytes();
}

// The slow paths; a hit involves only a shard. Nothing here waits for the device, unless it is
// given Blocking::kAllowed, or copies for a pause.
//
// Invariant: every byte of every page is in exactly one of a live block, a cache's free block, the
// pending queue and a graph's arena, so reserved + paused = allocated + cached + pending + graphs.
//
// Thread-safe. The mutex is held over driver calls, and is taken before the queue's and a shard's.
class Pool {
 public:
  struct Identity {
    PoolId id{};
    DeviceId device{};
    bool is_default = false;
    std::string name;
    Pool* overflow_of = nullptr;
    std::optional<HostShare::Terms> on_host;  // Set if the memory is the host's.
  };

  // `options.backing` is not kAuto.
  Pool(Driver& driver, Observer& observer, ShardTable& shards, TensorCounts& tensors,
       const Identity& identity, const DeviceInfo& info, const Options& options);
  // No queued work uses the pool's memory.
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // Whose streams order its blocks. It is kHost for pinned memory, which obeys no stream.
  DeviceId device() const { return traits_.device; }
  // Where its memory is.
  DeviceId location() const { return on_host_ ? kHost : device(); }
  const std::string& name() const { return name_; }
  // For profiles and `tarn top`: the same, or for an overflow pool whose it is.
  const std::string& shown_name() const { return shown_name_; }
  // For messages: "pool 'weights'", or "pool 3".
  std::string Title() const;
  const Options& options() const { return options_; }
  Bytes capacity() const { return info_.capacity; }
  const DeviceUuid& device_uuid() const { return info_.uuid; }
  bool has_fast_path() const { return serves_hits_.load(std::memory_order_relaxed); }
  bool is_guarded() const { return options_.debug == DebugMode::kOn; }
  bool can_move() const {
    return options_.backing == Backing::kMapped && options_.moves == MovePolicy::kOn;
  }
  bool can_share_pages() const { return info_.can_share_pages; }
  PoolTraits& traits() { return traits_; }
  PoolCaches& caches() { return caches_; }
  Shard& settled() { return caches_.settled(); }
  PendingQueue& pending() { return caches_.pending(); }
  PoolAccount& account() { return account_; }
  Bytes reserved() const { return account_.reserved(); }
  Bytes reserved_or_paused() const { return reserved() + account_.paused(); }

  // A pool with the option `overflow` has a second one in the host's memory, and is given it before
  // its first use. The program never sees that one. It counts its blocks with a meter.
  Pool* overflow() const { return overflow_.get(); }
  void set_overflow(std::shared_ptr<Pool> overflow) { overflow_ = std::move(overflow); }
  bool is_overflow() const { return traits_.overflow_of != nullptr; }
  std::vector<Pool*> WithOverflow() {
    return overflow_ != nullptr ? std::vector{this, overflow()} : std::vector{this};
  }
  OverflowMeter& meter() { return meter_; }

  // What a block of `size`, with any guard bytes, takes of the pool.
  Bytes SpanFor(Bytes size) const;
  // The reserved bytes above which it gives free ones back unasked.
  Bytes MostKept();
  // Drops, without freeing it, the plain allocation of a block that has left its cache.
  void Disown(Address page);

  // With `zero=free`, a pool stops counting on its frees once one could not zero its block. That is
  // noted before the block can be reused, and asked after a block is taken.
  void NoteUnzeroedFree() {
    if (!has_unzeroed_bytes_.load()) has_unzeroed_bytes_.store(true);
  }
  bool ZeroesAtFree() const {
    return options_.zero == ZeroPolicy::kAtFree && !is_guarded() && !has_unzeroed_bytes_.load();
  }
  bool ZeroesAtAllocation() const {
    return options_.zero != ZeroPolicy::kOnRequest && !ZeroesAtFree();
  }

  // The devices whose work may use the pool's memory.
  DeviceSet users() const {
    const bool is_pinned = on_host_ && options_.backing != Backing::kMapped;
    return is_pinned ? DeviceSet().set() : users_.load();
  }
  void AddUser(DeviceId device) { users_ |= Only(device).to_ullong(); }
  Status EnableAccess(const Context& peer);

  // Takes the place of `options().limit`. It releases nothing.
  void SetLimit(Bytes limit);

  // Finds memory for a request that its cache could not serve: settled memory, other streams'
  // completed frees, a view, or new pages. After a full effort, a null address comes with
  // `shortage` filled in.
  Result<Address> Serve(const Requester& requester, const Request& request, Effort effort,
                        Shortage& shortage);

  // Releases completed, wholly free pages until at most `keep` bytes are reserved or paused.
  // Returns the free bytes that it could not yet consider.
  Result<Backlog> Release(Bytes keep, Blocking blocking);

  // Runs `pass(PoolCaches&)` apart from any miss, which would not find the bytes in transit.
  template <typename Pass>
  void PassBytes(Pass pass) {
    const Guard guard(mutex_);
    pass(caches_);
  }

  // How much more the pool can take.
  Result<Bytes> Room(const Context& context);

  // For a request that was served after it had waited on the host.
  void CountHostWait() { ++host_waits_; }
  // A wait on the device could not keep to a time-out.
  bool waits_on_device() const {
    return host_waits_ >= kTuning.host_waits_before_device_waits &&
           options_.timeout == Duration::max() && has_fast_path_;
  }

  // Pausing, for a pool of mapped pages. It is shut from the start of a pause to the end of the
  // resume, and then serves no request. Calls that shut, open, pause or resume it hold this mutex.
  Mutex& pause_mutex() { return pause_mutex_; }
  bool is_shut() const { return gate_.is_shut(); }
  Status RefuseAsPaused() const;
  // Leave to queue work on the pool's memory, which then comes before any pause. Null if it is
  // shut.
  Gate::Pass Touch() { return gate_.Enter(); }
  // For a block on its way from its cache to the pending queue, where a pause would not find it.
  // It is taken under the shard's lock, and its holder does not take the pool's.
  Gate::Pass StartTransit() { return transit_.Enter(); }
  void Shut();
  // Unless its pages are paused. Returns whether it did.
  bool TryOpen();
  // As in Pauser. The pool is shut, and no queued work uses it.
  Status PausePages(PauseMode mode, const CopyStream& stream, Bytes host_limit);
  Status ResumePages(const CopyStream& stream);
  // As Pauser::Read. False if its pages are not paused.
  Result<bool> ReadPaused(Range from, void* to);
  // Breaks captures.
  Status ReleaseHostBuffers();

  // Called when `context` has ended, and with it perhaps every context of the pool's device. If
  // that ends the pool's blocks, it starts again empty and returns true.
  bool LoseWith(const Context& context, bool device_has_ended);

  // Whether `address` is in the pool's address ranges, in a live block or not.
  bool Contains(Address address);
  // The start of the page that holds `address`, which is in a live block and not in a view.
  Address PageStart(Address address);

  // From now on its pages count as reserved for its device's tensors.
  void ReserveForTensors();

  void CountFailure() { ++failed_allocations_; }
  uint64_t failed_allocations() const { return failed_allocations_; }
  PoolStats Stats();
  void ResetPeaks();
  void CheckInvariants();

 private:
  void StartEmpty() TARN_REQUIRES(mutex_);
  void UpdateAccount() TARN_REQUIRES(mutex_);
  std::vector<Extent> ListContents();
  Result<Bytes> ReleaseSettled(Bytes keep, Blocking blocking) TARN_REQUIRES(mutex_);

  Driver& driver_;
  ShardTable& shards_;
  const Options options_;
  const bool has_fast_path_;
  std::atomic<bool> serves_hits_;  // It has a fast path, and is not shut.
  const std::string name_;
  const std::string shown_name_;
  const DeviceInfo info_;
  const std::optional<HostShare::Terms> on_host_;
  std::shared_ptr<Pool> overflow_;
  OverflowMeter meter_;
  PoolTraits traits_;
  PoolCaches caches_;
  PoolAccount account_;
  Misses misses_;
  std::atomic<uint64_t> users_{0};
  std::atomic<uint64_t> host_waits_{0};
  std::atomic<uint64_t> failed_allocations_{0};
  std::atomic<bool> has_unzeroed_bytes_{false};
  Gate gate_;
  Gate transit_;  // Never shut.

  Mutex pause_mutex_;  // Taken before a permit, and before `mutex_`.
  Mutex mutex_;
  std::unique_ptr<Pages> pages_ TARN_GUARDED_BY(mutex_);
  Bytes reserved_when_limited_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_POOL_H_
