// The calls on a device's default memory pool, whose blocks are now in a pool of Tarn's.
#include <span>

#include "preload/hooks/hooks.h"
#include "preload/serve/contexts.h"
#include "preload/serve/ordered_pools.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

// Null unless the driver's call succeeded, and Tarn has served allocations meant for the pool.
tarnPool_t ReplacementAfter(CUresult result, CUmemoryPool pool) {
  if (result != CUDA_SUCCESS || StateOfTarn() != TarnState::kServing) return nullptr;
  const std::optional<CUdevice> device = DeviceOfDefaultPool(pool);
  return device ? ExistingOrderedPool(*device) : nullptr;
}

}  // namespace

CUresult hook::DeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  const CUresult result = driver::DeviceSetMemPool(device, pool);
  if (result == CUDA_SUCCESS) HasExplicitPool(device) = DeviceOfDefaultPool(pool) != device;
  return result;
}

CUresult hook::MemSetMemPool(CUmemLocation* location, CUmemAllocationType type, CUmemoryPool pool) {
  const CUresult result = driver::MemSetMemPool(location, type, pool);
  if (result == CUDA_SUCCESS && location->type == CU_MEM_LOCATION_TYPE_DEVICE &&
      type == CU_MEM_ALLOCATION_TYPE_PINNED) {
    HasExplicitPool(location->id) = DeviceOfDefaultPool(pool) != location->id;
  }
  return result;
}

CUresult hook::MemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* grants, size_t count) {
  const CUresult result = driver::MemPoolSetAccess(pool, grants, count);
  const auto device = result == CUDA_SUCCESS ? DeviceOfDefaultPool(pool) : std::nullopt;
  tarnPool_t replacement = device && AwaitTarn() ? OrderedPool(*device) : nullptr;
  if (replacement == nullptr) return result;
  for (const CUmemAccessDesc& grant : std::span(grants, count)) {
    if (grant.location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        grant.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) {
      continue;
    }
    const cudaError_t error = Tarn().PoolEnableAccess(replacement, grant.location.id);
    if (error != cudaSuccess) return AsResult(error);
    IsOrderedPeer(grant.location.id, *device) = true;
  }
  return result;
}

CUresult hook::MemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  const CUresult result = driver::MemPoolGetAttribute(pool, attribute, value);
  tarnPool_t replacement = ReplacementAfter(result, pool);
  if (replacement == nullptr) return result;
  const std::shared_lock keep_contexts(context_end_mutex);
  const tarnStats stats = Tarn().Stats(replacement);
  auto* const bytes = static_cast<cuuint64_t*>(value);
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) *bytes += stats.reserved_bytes;
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) *bytes += stats.peak_reserved_bytes;
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT) *bytes += stats.live_bytes;
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) *bytes += stats.peak_live_bytes;
  return result;
}

CUresult hook::MemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  const CUresult result = driver::MemPoolSetAttribute(pool, attribute, value);
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ||
      attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) {
    if (tarnPool_t replacement = ReplacementAfter(result, pool)) Tarn().PoolResetPeaks(replacement);
  }
  return result;
}

CUresult hook::MemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  const CUresult result = driver::MemPoolTrimTo(pool, keep);
  if (tarnPool_t replacement = ReplacementAfter(result, pool)) {
    const std::shared_lock keep_contexts(context_end_mutex);
    Tarn().PoolTrimTo(replacement, keep);
  }
  return result;
}

}  // namespace tarn::preload
