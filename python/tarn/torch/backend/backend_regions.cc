// The backend's part in regions.
#include <algorithm>
#include <string>
#include <vector>

#include "backend.h"
#include "interrupts.h"
#include "stream.h"

namespace tarn::pytorch {
namespace {

tarnPool_t PoolAround(const void* address) {
  tarnPointerInfo info;
  Check(tarnPointerGetInfo(address, &info));
  return info.pool;
}

}  // namespace

Region& Backend::FindRegion(const std::string& name) {
  return *regions_.withLock([&](auto& all) { return &all.try_emplace(name, name).first->second; });
}

void Backend::EnterRegions(Region* for_tensors, Region* for_private_pools) {
  Region::for_private_pools = for_private_pools;
  const Region* const before = std::exchange(Region::for_tensors, for_tensors);
  detours_ += (for_tensors != nullptr ? 1 : 0) - (before != nullptr ? 1 : 0);
}

// A private pool comes before the thread's region, and has a region of its own or none.
void Backend::PlaceAside(Block& block, c10::cuda::CUDAStream stream, const void* caller) {
  const std::optional<Region*> claim = private_pools_.Claim(block);
  block.is_private = claim && Caches();
  Region* region = block.is_private ? *claim : Region::for_tensors;
  if (region != nullptr && workspaces_.IsAskedBy(caller)) {
    if (block.is_private) return PlaceWorkspace(block);
    region = nullptr;
  }
  TORCH_CHECK(region == nullptr || !region->is_paused, "Tarn cannot allocate from the region '",
              region->name, "', which is paused. Resume it, or allocate outside it.");
  if (!block.is_private && !history_.is_watched()) {
    DevicePool& pool = Pool(block.device);
    const tarnPool_t handle = region != nullptr ? pool.Open(*region) : pool.Open();
    block.address = tarnTensorTryMalloc(block.requested, handle, Identify(stream));
  }
  if (block.address == nullptr) Place(block, region);
}

void Backend::PlaceWorkspace(Block& block) {
  const OnDevice on(block.device);
  const std::vector<MempoolId_t> owners = private_pools_.Claimants(block);
  Interruptibly([&] { block.address = workspaces_.Lend(block, owners, Pool(block.device)); });
  if (block.address == nullptr) Refuse(block, nullptr, SegmentSource::TakeRefusal());
}

void Backend::PrepareResume(const Region& region) {
  for (size_t device = 0; device < pools_.size(); ++device) {
    if (const tarnPool_t pool = region.pools.at(device)) pools_[device].PrepareResume(pool);
  }
}

void Backend::NotePaused(Region& region, bool is_paused) {
  region.is_paused = is_paused;
  for (size_t device = 0; device < pools_.size(); ++device) {
    if (region.pools.at(device) != nullptr) pools_[device].Refresh();
  }
}

void Backend::RemovePausedSegments(caching::SnapshotInfo& snapshot) {
  regions_.withLock([&](const auto& all) {
    for (const auto& entry : all) {
      const Region& region = entry.second;
      if (!region.is_paused) continue;
      std::erase_if(snapshot.segments, [&](const caching::SegmentInfo& segment) {
        const tarnPool_t pool = region.pools.at(segment.device);
        return pool != nullptr && pool == PoolAround(reinterpret_cast<void*>(segment.address));
      });
    }
  });
}

}  // namespace tarn::pytorch
