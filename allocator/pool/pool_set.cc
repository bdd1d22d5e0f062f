#include "allocator/pool/pool_set.h"

#include <fmt/format.h>

namespace tarn {

Status CheckDeviceNumber(DeviceId device) {
  if (static_cast<size_t>(device) < kMaxDevices) return {};
  return {Code::kInvalidDevice, fmt::format("device {} is not between 0 and {}",
                                            static_cast<int>(device), kMaxDevices - 1)};
}

Result<Pool*> PoolSet::Default(DeviceId device) {
  TARN_RETURN_IF_ERROR(CheckDeviceNumber(device));
  std::atomic<Pool*>& slot = default_pools_[static_cast<size_t>(device)];
  if (Pool* const pool = slot.load()) return pool;
  const Guard guard(mutex_);
  if (slot.load() == nullptr) {
    TARN_TRY(pool, Add(device, defaults_, Pool::Role::kDefault));
    slot.store(*pool);
  }
  return slot.load();
}

Result<Pool*> PoolSet::Create(DeviceId device, const Options& options) {
  TARN_RETURN_IF_ERROR(CheckDeviceNumber(device));
  const Guard guard(mutex_);
  return Add(device, options, Pool::Role::kExplicit);
}

std::shared_ptr<Pool> PoolSet::Find(const Pool* pool) {
  const Guard guard(mutex_);
  for (const auto& each : pools_) {
    if (each.get() == pool) return each;
  }
  return nullptr;
}

void PoolSet::Remove(const Pool* pool) {
  const std::shared_ptr<Pool> outlives_the_lock = Find(pool);
  const Guard guard(mutex_);
  std::erase(pools_, outlives_the_lock);
}

std::vector<std::shared_ptr<Pool>> PoolSet::Snapshot() {
  const Guard guard(mutex_);
  return pools_;
}

Result<Pool*> PoolSet::Add(DeviceId device, const Options& options, Pool::Role role) {
  const int number = static_cast<int>(device);
  DeviceInfo info;
  TARN_RETURN_IF_ERROR(
      driver_.Check(driver_.GetDeviceInfo(device, info), fmt::format("opening device {}", number)));
  if (!info.can_map) {
    return Status(Code::kNotSupported,
                  fmt::format("device {} has no virtual memory management", number));
  }
  pools_.push_back(std::make_shared<Pool>(driver_, shards_, device, info, options, role));
  return pools_.back().get();
}

}  // namespace tarn
