// The regions' pools on one device.
#include <string>
#include <vector>

#include "device_pool.h"

namespace tarn::pytorch {

tarnPool_t DevicePool::Open(Region& region) {
  std::atomic<tarnPool_t>& known = region.pools.at(device_);
  if (const tarnPool_t pool = known.load()) return pool;
  return state_.withLock([&](State& state) {
    tarnPool_t pool = known.load();
    if (pool != nullptr) return pool;
    // CuPy may have made it, or be making it now.
    const std::string name = region.PoolName(device_);
    const char* const options =
        region.is_on_host ? "backing=mapped,place=host" : "backing=mapped,place=device";
    const cudaError_t code = tarnPoolCreateNamed(&pool, name.c_str(), device_, options);
    Check(code == cudaErrorInvalidValue ? tarnPoolFind(&pool, name.c_str()) : code);
    if (!region.is_on_host) Check(tarnTensorAddPool(pool));
    for (const DeviceIndex peer : state.peers) Check(tarnPoolEnableAccess(pool, peer));
    (region.is_on_host ? state.host_regions : state.regions).push_back(pool);
    known.store(pool);
    return pool;
  });
}

std::vector<tarnPool_t> DevicePool::RegionPools(Idle idle) const {
  return state_.withLock([&](const State& state) {
    std::vector<tarnPool_t> pools = state.regions;
    if (idle == Idle::kAll)
      pools.insert(pools.end(), state.host_regions.begin(), state.host_regions.end());
    return pools;
  });
}

tarnStats DevicePool::Sum(const std::vector<tarnPool_t>& pools) {
  tarnStats sum{};
  for (const tarnPool_t pool : pools) {
    const tarnStats stats = Read(pool);
    for (const auto field :
         {&tarnStats::reserved_bytes, &tarnStats::cached_bytes, &tarnStats::pending_bytes,
          &tarnStats::graph_bytes, &tarnStats::overflow_reserved_bytes}) {
      sum.*field += stats.*field;
    }
  }
  return sum;
}

void DevicePool::CountRegionSegment(int64_t bytes) {
  state_.withLock([&](State& state) { state.region_segments += bytes; });
}

bool DevicePool::ShareLimitAgain() {
  if (RegionPools().empty() || budget().for_tarn() == Budget::kNone) return false;
  ReleaseIdle(Idle::kOnDevice);
  return true;
}

void DevicePool::PrepareResume(tarnPool_t region) {
  Refresh();
  if (budget().Room(Read().reserved_bytes) < Read(region).paused_bytes)
    ReleaseIdle(Idle::kOnDevice);
}

}  // namespace tarn::pytorch
