#include "allocator/pool/pool_set.h"

#include <fmt/format.h>

#include "allocator/pages/mapped_store.h"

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
  std::erase_if(pools_, [&](const auto& each) { return each->traits().shown() == pool; });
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
  TARN_TRY(info, Settle(identity.device, options));
  const HostShare::Terms within_overflow{true, &overflowed_, options.overflow};
  if (identity.device == kHost || options.place == Place::kHost) {
    // With `overflow`, pinned memory too may grow to whatever the job lacks.
    identity.on_host = {.is_cautious = identity.device != kHost || options.overflow};
    options.limit = options.host_limit;
    options.place = Place::kHost;
  } else if (options.place == Place::kOverflow) {
    identity.on_host = within_overflow;
    options.limit = options.host_limit;
  } else {
    options.headroom += HeadroomForOverflow(options, info->capacity);
  }
  const std::shared_ptr<Pool> pool = Make(identity, *info, options);
  if (pool->options().overflow) {
    options.limit = options.overflow;
    options.place = Place::kHost;
    pool->set_overflow(
        Make({.device = identity.device, .overflow_of = pool.get(), .on_host = within_overflow},
             *info, options));
  }
  return pool.get();
}

// Resolves percentages, and chooses the backing.
Result<DeviceInfo> PoolSet::Settle(DeviceId device, Options& options) {
  DeviceInfo info;
  if (device == kHost) return info;
  const int number = static_cast<int>(device);
  TARN_RETURN_IF_ERROR(
      driver_.Check(driver_.GetDeviceInfo(device, info), fmt::format("opening device {}", number)));
  options = OptionsOn(options, info.capacity);
  if (options.backing == Backing::kAuto) {
    options.backing = info.can_map ? Backing::kMapped : Backing::kPlain;
  } else if (options.backing == Backing::kMapped && !info.can_map) {
    return Status(Code::kNotSupported,
                  fmt::format("device {} cannot map pages; use backing=plain", number));
  }
  return info;
}

std::shared_ptr<Pool> PoolSet::Make(Pool::Identity identity, DeviceInfo info, Options options) {
  if (identity.on_host) {
    // A process that has chosen plain memory has libraries that cannot cope with mapped pages.
    // Where only this pool has, they may still count on each byte having one address.
    const bool is_mapped = options.backing == Backing::kMapped;
    const bool may_map =
        options.place == Place::kHost && (is_mapped || defaults_.backing <= Backing::kMapped);
    if (!is_mapped) options.moves = MovePolicy::kOff;
    options.backing = may_map && MappedStore::WorksOnHost(driver_, identity.device, info)
                          ? Backing::kMapped
                          : Backing::kPlain;
    options.headroom = options.overflow = Bytes();
    info.capacity = driver_.HostCapacity();
  }
  identity.id = PoolId{pools_added_++};
  auto pool = std::make_shared<Pool>(driver_, observer_, shards_, TensorCountsOn(identity.device),
                                     identity, info, options);
  pools_.push_back(pool);
  observer_.OnPoolCreated(identity.id, pool->location(), pool->shown_name());
  return pool;
}

Pool* PoolSet::WithName(std::string_view name) {
  for (const auto& pool : pools_) {
    if (!name.empty() && pool->name() == name) return pool.get();
  }
  return nullptr;
}

}  // namespace tarn
