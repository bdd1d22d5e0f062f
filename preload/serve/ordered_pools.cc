#include "preload/serve/ordered_pools.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <string>

#include "preload/driver/driver.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

// Tarn serves fewer devices. Any others share the last entry, which never has a pool.
constexpr size_t kEntries = 65;
size_t EntryOf(CUdevice device) { return std::min(static_cast<size_t>(device), kEntries - 1); }

struct DevicePools {
  std::once_flag once;
  std::atomic<tarnPool_t> replacement{nullptr};
  std::atomic<bool> has_explicit_pool{false};
  std::array<std::atomic<bool>, kEntries> peers{};
};

DevicePools& PoolsOf(CUdevice device) {
  static constinit std::array<DevicePools, kEntries> all;
  return all[EntryOf(device)];
}

// Like the driver's, its memory is mapped, and so belongs to no context, and cuMemFree does not
// wait for it. Unlike cuMemAlloc's, the driver's reused blocks are not zeroed.
tarnPool_t MakeReplacement(CUdevice device) {
  const TarnLibrary& tarn = Tarn();
  int has_pools = 0;
  driver::DeviceGetAttribute(&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device);
  if (has_pools == 0 || tarn.options.backing == Backing::kSeparate) return nullptr;
  const std::string name = "cudaMallocAsync on device " + std::to_string(device);
  const std::string options = "moves=off," + tarn.options_text + ",backing=mapped,free=defer";
  tarnPool_t pool = nullptr;
  tarn.PoolCreateNamed(&pool, name.c_str(), device, options.c_str());
  return pool;
}

}  // namespace

tarnPool_t OrderedPool(CUdevice device) {
  DevicePools& pools = PoolsOf(device);
  if (tarnPool_t pool = pools.replacement) return pool;
  std::call_once(pools.once, [&] { pools.replacement = MakeReplacement(device); });
  return pools.replacement;
}

tarnPool_t ExistingOrderedPool(CUdevice device) { return PoolsOf(device).replacement; }

std::optional<CUdevice> DeviceOfDefaultPool(CUmemoryPool pool) {
  for (CUdevice device = 0; device < DeviceCount(); ++device) {
    CUmemoryPool by_default = nullptr;
    if (driver::DeviceGetDefaultMemPool(&by_default, device) == CUDA_SUCCESS &&
        by_default == pool) {
      return device;
    }
  }
  return std::nullopt;
}

std::atomic<bool>& HasExplicitPool(CUdevice device) { return PoolsOf(device).has_explicit_pool; }

std::atomic<bool>& IsOrderedPeer(CUdevice user, CUdevice owner) {
  return PoolsOf(owner).peers[EntryOf(user)];
}

}  // namespace tarn::preload
