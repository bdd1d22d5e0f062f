// The calls that allocate and free, and the one that says how much is left.
#include <algorithm>
#include <bit>

#include "preload/counters/counters.h"
#include "preload/hooks/hooks.h"
#include "preload/serve/allocations.h"
#include "preload/serve/contexts.h"
#include "preload/serve/frees.h"
#include "preload/serve/ordered_pools.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

// Tarn's pinned memory has both of these properties.
constexpr unsigned kServedPinnedFlags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
// Wider rows go to the driver, which knows the device's limit.
constexpr size_t kWidestRow = size_t{1} << 30;

template <typename Call>
CUresult PassOn(Call call) {
  const CUresult result = Retried(call);
  if (result == CUDA_SUCCESS) ++TheCounters().passed;
  return result;
}

template <typename Pointer, typename Call>
CUresult AllocateOr(const Request& request, Pointer* pointer, Call in_driver) {
  CUdeviceptr start = 0;
  const std::optional<CUresult> served =
      pointer != nullptr ? Allocate(request, start) : std::nullopt;
  if (served == CUDA_SUCCESS) *pointer = std::bit_cast<Pointer>(start);
  return served ? *served : PassOn(in_driver);
}

CUresult ServedOr(std::optional<CUresult> served, auto& in_driver, auto... arguments) {
  return served ? *served : in_driver(arguments...);
}

}  // namespace

CUresult hook::MemAlloc_v2(CUdeviceptr* pointer, size_t size) {
  return AllocateOr({Kind::kDevice, size}, pointer,
                    [&] { return driver::MemAlloc_v2(pointer, size); });
}

CUresult hook::MemAllocPitch_v2(CUdeviceptr* pointer, size_t* pitch, size_t width, size_t height,
                                unsigned element_size) {
  const auto in_driver = [&] {
    return driver::MemAllocPitch_v2(pointer, pitch, width, height, element_size);
  };
  const bool known_element = element_size == 4 || element_size == 8 || element_size == 16;
  if (pitch == nullptr || !known_element || width > kWidestRow || height > UINT32_MAX) {
    return PassOn(in_driver);
  }
  const size_t row = RoundUp(Bytes(width), Bytes(kDeviceAlignment)).count();
  *pitch = row;
  return AllocateOr({Kind::kDevice, row * height}, pointer, in_driver);
}

TARN_HOOK_BOTH_FORMS(MemAllocAsync, (CUdeviceptr * pointer, size_t size, CUstream stream),
                     AllocateOr({Kind::kOrdered, size, meant}, pointer,
                                [&] { return real(pointer, size, stream); }));

CUresult hook::MemAllocHost_v2(void** pointer, size_t size) {
  return AllocateOr({Kind::kPinned, size}, pointer,
                    [&] { return driver::MemAllocHost_v2(pointer, size); });
}

CUresult hook::MemHostAlloc(void** pointer, size_t size, unsigned flags) {
  const auto in_driver = [&] { return driver::MemHostAlloc(pointer, size, flags); };
  if ((flags & ~kServedPinnedFlags) != 0) return PassOn(in_driver);
  return AllocateOr({.kind = Kind::kPinned, .size = size, .pinned_flags = flags}, pointer,
                    in_driver);
}

CUresult hook::MemFree_v2(CUdeviceptr pointer) {
  return ServedOr(Free(pointer, CU_MEMORYTYPE_DEVICE), driver::MemFree_v2, pointer);
}

CUresult hook::MemFreeHost(void* pointer) {
  const auto start = reinterpret_cast<CUdeviceptr>(pointer);
  return ServedOr(Free(start, CU_MEMORYTYPE_HOST), driver::MemFreeHost, pointer);
}

TARN_HOOK_BOTH_FORMS(MemFreeAsync, (CUdeviceptr pointer, CUstream stream),
                     ServedOr(FreeOnStream(pointer, meant), real, pointer, stream));

// Free memory is what cuMemAlloc could give: with the cache, and within the options' bounds.
CUresult hook::MemGetInfo_v2(size_t* free, size_t* total) {
  size_t capacity = 0;
  if (total == nullptr) total = &capacity;
  const CUresult result = driver::MemGetInfo_v2(free, total);
  CUdevice device = 0;
  if (result != CUDA_SUCCESS || free == nullptr || !StartTarn() ||
      driver::CtxGetDevice(&device) != CUDA_SUCCESS) {
    return result;
  }
  const std::shared_lock keep_contexts(context_end_mutex);
  const TarnLibrary& tarn = Tarn();
  Bytes available(*free);
  Bytes under_limit = SizeOn(tarn.options.limit, Bytes(*total));
  const auto add_cache = [&](tarnPool_t pool) {
    const tarnStats stats = pool != nullptr ? tarn.Stats(pool) : tarnStats{};
    available += Bytes(stats.cached_bytes + stats.pending_bytes);
    return Bytes(stats.allocated_bytes);
  };
  add_cache(ExistingOrderedPool(device));
  for (const Context* context : TheContexts().On(device)) {
    if (context->pools == nullptr) continue;
    const Bytes allocated = add_cache(context->pools->device);
    if (context->handle == CurrentContext()) under_limit = Excess(under_limit, allocated);
  }
  const Bytes headroom = SizeOn(tarn.options.headroom, Bytes(*total));
  *free = std::min({Excess(available, headroom), under_limit, Bytes(*total)}).count();
  return result;
}

}  // namespace tarn::preload
