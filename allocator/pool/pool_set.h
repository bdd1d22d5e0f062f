// The pools of a process: a default and a pinned one for each device, and the user's own.
#ifndef TARN_ALLOCATOR_POOL_POOL_SET_H_
#define TARN_ALLOCATOR_POOL_POOL_SET_H_

#include <array>
#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/pool/pool.h"

namespace tarn {

// Thread-safe.
class PoolSet {
 public:
  PoolSet(Driver& driver, Observer& observer, ShardTable& shards, const Options& defaults)
      : driver_(driver), observer_(observer), shards_(shards), defaults_(defaults) {}

  Result<Pool*> Default(DeviceId device) { return Lasting(default_pools_, device, device); }
  // Pinned memory ends with the context that pinned it, so each device has its own pool of it.
  Result<Pool*> Host(DeviceId device) { return Lasting(host_pools_, device, kHost); }
  // An empty name is none.
  Result<Pool*> Create(DeviceId device, const Options& options, std::string_view name);
  // `place` may be kHost.
  Result<Pool*> CreateAnywhere(DeviceId place, const Options& options, std::string_view name);
  Result<Pool*> Named(std::string_view name);

  // What all pools together have taken from the host as overflow.
  Bytes overflowed() const { return Bytes(overflowed_); }

  // `device` may be kHost.
  TensorCounts& TensorCountsOn(DeviceId device) { return tensors_[static_cast<size_t>(device)]; }

  // Null if `pool` is not in the set. It does not read `*pool`.
  std::shared_ptr<Pool> Find(const Pool* pool);
  // The pool whose address ranges have `address`, or null.
  std::shared_ptr<Pool> Containing(Address address);
  // The pool and its overflow go when the last snapshot that has them does.
  void Remove(const Pool* pool);
  std::vector<std::shared_ptr<Pool>> Snapshot();
  // What `host_limit` leaves for more host buffers of the device's pools.
  Bytes HostLimitLeft(DeviceId device);

 private:
  using ByDevice = std::array<std::atomic<Pool*>, DeviceSet().size()>;

  Result<Pool*> Lasting(ByDevice& pools, DeviceId device, DeviceId place);
  Result<Pool*> Add(Pool::Identity identity, Options options) TARN_REQUIRES(mutex_);
  Result<DeviceInfo> Settle(DeviceId device, Options& options);
  std::shared_ptr<Pool> Make(Pool::Identity identity, DeviceInfo info, Options options)
      TARN_REQUIRES(mutex_);
  Pool* WithName(std::string_view name) TARN_REQUIRES(mutex_);

  std::array<TensorCounts, DeviceSet().size()> tensors_;  // They outlast the pools.
  Driver& driver_;
  Observer& observer_;
  ShardTable& shards_;
  const Options defaults_;
  std::atomic<uint64_t> overflowed_{0};
  ByDevice default_pools_{};
  ByDevice host_pools_{};
  Mutex mutex_;
  std::vector<std::shared_ptr<Pool>> pools_ TARN_GUARDED_BY(mutex_);
  uint32_t pools_added_ TARN_GUARDED_BY(mutex_) = 0;
};

Status CheckDeviceNumber(DeviceId device);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_POOL_SET_H_
