// The pools of a process: one by default for each device, and those that the user creates.
#ifndef TARN_ALLOCATOR_POOL_POOL_SET_H_
#define TARN_ALLOCATOR_POOL_POOL_SET_H_

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/pool/pool.h"

namespace tarn {

// Thread-safe.
class PoolSet {
 public:
  PoolSet(Driver& driver, ShardTable& shards, const Options& defaults)
      : driver_(driver), shards_(shards), defaults_(defaults) {}

  Result<Pool*> Default(DeviceId device);
  Result<Pool*> Create(DeviceId device, const Options& options);

  // Null if `pool` is not in the set. It does not read `*pool`.
  std::shared_ptr<Pool> Find(const Pool* pool);
  // The pool goes when the last snapshot that has it does.
  void Remove(const Pool* pool);
  std::vector<std::shared_ptr<Pool>> Snapshot();

 private:
  Result<Pool*> Add(DeviceId device, const Options& options, Pool::Role role) TARN_REQUIRES(mutex_);

  Driver& driver_;
  ShardTable& shards_;
  const Options defaults_;
  std::array<std::atomic<Pool*>, kMaxDevices> default_pools_{};
  Mutex mutex_;
  std::vector<std::shared_ptr<Pool>> pools_ TARN_GUARDED_BY(mutex_);
};

Status CheckDeviceNumber(DeviceId device);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_POOL_SET_H_
