#include "allocator/pool/pool_set.h"

#include <fmt/format.h>

namespace tarn {

Status CheckDeviceNumber(DeviceId device) {
  if (device >= DeviceId{0} && device < kHost) return {};
  return {Code::kInvalidDevice, fmt::format("device {} is not between 0 and {}",
                                            static_cast<int>(device), static_cast<int>(kHost) - 1)};
}

Result<Pool*> PoolSet::Lasting(ByDevice& pools, DeviceId device, DeviceId place) {
  std::atomic<Pool*>& slot = pools.at(static_cast<size_t>(device));
  if (Pool* const pool = slot.load()) return pool;
  const Guard guard(mutex_);
  if (slot.load() == nullptr) {
    TARN_TRY(pool, Add({.device = place, .is_default = true}, defaults_));
    slot.store(*pool);
  }
  return slot.load();
}

Result<Pool*> PoolSet::Create(DeviceId device, const Options& options, std::string_view name) {
  TARN_RETURN_IF_ERROR(CheckDeviceNumber(device));
  return CreateAnywhere(device, options, name);
}

Result<Pool*> PoolSet::CreateAnywhere(DeviceId place, const Options& options,
                                      std::string_view name) {
  const Guard guard(mutex_);
  if (WithName(name) != nullptr) {
    return Status(Code::kInvalidValue, fmt::format("there is already a pool named '{}'", name));
  }
  return Add({.device = place, .name = std::string(name)}, options);
}

Result<Pool*> PoolSet::Named(std::string_view name) {
  const Guard guard(mutex_);
  if (Pool* const pool = WithName(name)) return pool;
  return Status(Code::kInvalidValue, fmt::format("there is no pool named '{}'", name));
}

std::shared_ptr<Pool> PoolSet::Find(const Pool* pool) {
  const Guard guard(mutex_);
  for (const auto& each : pools_) {
    if (each.get() == pool) return each;
  }
  return nullptr;
}

std::shared_ptr<Pool> PoolSet::Containing(Address address) {
  for (const auto& pool : Snapshot()) {
    if (pool->Contains(address)) return pool;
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

Bytes PoolSet::HostLimitLeft(DeviceId device) {
  const Pool* const host = host_pools_.at(static_cast<size_t>(device)).load();
  Bytes pinned = host != nullptr ? host->reserved() : Bytes();
  for (const auto& pool : Snapshot()) {
    if (pool->device() == device) pinned += pool->account().host_buffers();
  }
  return Excess(defaults_.host_limit, pinned);
}

Result<Pool*> PoolSet::Add(Pool::Identity identity, Options options) {
  DeviceInfo info;
  if (identity.device == kHost) {
    info.capacity = driver_.HostCapacity();
    options.limit = options.host_limit;
    options.headroom = Bytes();
    options.backing = Backing::kPlain;
  } else {
    const int number = static_cast<int>(identity.device);
    TARN_RETURN_IF_ERROR(driver_.Check(driver_.GetDeviceInfo(identity.device, info),
                                       fmt::format("opening device {}", number)));
    options = OptionsOn(options, info.capacity);
    if (options.backing == Backing::kAuto) {
      options.backing = info.can_map ? Backing::kMapped : Backing::kPlain;
    } else if (options.backing == Backing::kMapped && !info.can_map) {
      return Status(Code::kNotSupported,
                    fmt::format("device {} cannot map pages; use backing=plain", number));
    }
  }
  identity.id = PoolId{pools_added_++};
  pools_.push_back(std::make_shared<Pool>(driver_, observer_, shards_, identity, info, options));
  observer_.OnPoolCreated(identity.id, identity.device, identity.name);
  return pools_.back().get();
}

Pool* PoolSet::WithName(std::string_view name) {
  for (const auto& pool : pools_) {
    if (!name.empty() && pool->name() == name) return pool.get();
  }
  return nullptr;
}

}  // namespace tarn
