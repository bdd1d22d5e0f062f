// Allocations, mapped pages, pools, and the calls that ask about an address.
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "tests/preload/stand_in/stand_in.h"

struct CUmemPoolHandle_st {
  std::set<CUdevice> users;
};

namespace stand_in {
namespace {

constexpr size_t kCapacity = size_t{1} << 30;
constexpr size_t kPage = size_t{2} << 20;

enum class Source : uint8_t { kPlain, kManaged, kPool, kHost, kPage };

struct Allocation {
  CUdeviceptr start = 0;
  size_t size = 0;
  Source source = Source::kPlain;
  CUdevice device = 0;
  CUcontext context = nullptr;  // That it ends with, if any.
  CUmemoryPool pool = nullptr;
  unsigned flags = 0;
  uint64_t id = 0;
  bool sync_memops = false;
  std::set<CUdevice> users;  // Of a page.
  bool is_host_page = false;
};

struct Page {
  size_t size;
  CUdevice device;
  bool is_on_host;
  bool was_mapped = false;
};

auto& allocations = *new std::map<CUdeviceptr, Allocation>();
auto& default_pools = *new std::array<CUmemPoolHandle_st, kMostDevices>();
std::array<CUmemoryPool, kMostDevices> current_pools{};
uint64_t last_buffer_id = 0;

void* Pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// Addresses are never reused, so that a stale one is recognised.
CUdeviceptr Reserve(size_t size) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  const auto start = reinterpret_cast<CUdeviceptr>(mmap(nullptr, size + kPage, 0, kFlags, -1, 0));
  return (start + kPage - 1) / kPage * kPage;
}

void Add(Allocation allocation) {
  mprotect(Pointer(allocation.start), allocation.size, PROT_READ | PROT_WRITE);
  allocation.id = ++last_buffer_id;
  allocations[allocation.start] = allocation;
}

void Remove(const Allocation& allocation) {
  mprotect(Pointer(allocation.start), allocation.size, PROT_NONE);
  // A later page at the same address does not have its contents.
  if (allocation.source == Source::kPage) {
    madvise(Pointer(allocation.start), allocation.size, MADV_DONTNEED);
  }
  const bool is_counted = allocation.source != Source::kHost && allocation.source != Source::kPage;
  if (is_counted) Used(allocation.device) -= allocation.size;
  allocations.erase(CUdeviceptr{allocation.start});
}

Allocation* Around(CUdeviceptr address) {
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation& before = std::prev(after)->second;
  return address < before.start + before.size ? &before : nullptr;
}

CUresult Take(CUdevice device, size_t size) {
  if (size > kCapacity - UsedByAll(device)) return CUDA_ERROR_OUT_OF_MEMORY;
  Used(device) += size;
  return CUDA_SUCCESS;
}

CUresult Allocate(void* out, size_t size, Source source, unsigned flags = 0) {
  STAND_IN_CHECK(CheckContext());
  if (out == nullptr || (size == 0 && source != Source::kHost)) return CUDA_ERROR_INVALID_VALUE;
  STAND_IN_CHECK(CheckCaptures());
  if (source != Source::kHost) STAND_IN_CHECK(Take(Current()->device, size));
  const CUdeviceptr start = size != 0 ? Reserve(size) : 0;
  if (size != 0) Add({start, size, source, Current()->device, Current(), nullptr, flags});
  std::memcpy(out, &start, sizeof(start));
  return CUDA_SUCCESS;
}

// `flags` is 1 for a graph's allocation.
CUresult AllocateOn(CUdeviceptr* out, size_t size, CUmemoryPool pool, CUstream handle) {
  STAND_IN_CHECK(CheckContext());
  CUstream stream = Resolve(handle);
  const CUdevice device = stream->context->device;
  if (pool == nullptr) pool = current_pools[device];
  if (pool == nullptr) pool = &default_pools[device];
  STAND_IN_CHECK(Take(device, size));
  *out = size != 0 ? Reserve(size) : 0;
  if (size != 0) Add({*out, size, Source::kPool, device, nullptr, pool, stream->capture});
  return CUDA_SUCCESS;
}

CUresult Free(CUdeviceptr start, Source expected) {
  if (start == 0) return CUDA_SUCCESS;
  const Allocation* const found = Around(start);
  if (found == nullptr || found->start != start ||
      (found->source == Source::kHost) != (expected == Source::kHost)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  STAND_IN_CHECK(CheckCaptures());
  const Allocation freed = *found;
  if (freed.source == Source::kHost) AwaitUnlocked(AllWork());
  if (freed.context != nullptr) {
    STAND_IN_CHECK(freed.context->sticky);
    AwaitUnlocked(freed.context->work);
    if (Current() != nullptr && Current()->reaches.contains(freed.context)) {
      AwaitUnlocked(Current()->work);
    }
  }
  Remove(freed);
  return CUDA_SUCCESS;
}

CUresult FreeOn(CUdeviceptr start, CUstream stream) {
  STAND_IN_CHECK(CheckContext());
  if (start == 0) return CUDA_SUCCESS;
  const Allocation* const found = Around(start);
  if (found == nullptr || found->start != start || found->source == Source::kHost ||
      (Resolve(stream)->capture != 0 && found->flags == 0)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  Remove(*found);
  return CUDA_SUCCESS;
}

CUresult Reach(CUdeviceptr address, size_t size) {
  STAND_IN_CHECK(CheckContext());
  for (const CUdeviceptr each : {address, address + size - 1}) {
    const Allocation* const found = Around(each);
    if (found == nullptr) return CUDA_ERROR_INVALID_VALUE;
    const CUdevice device = Current()->device;
    const bool reaches = found->device == device || found->source == Source::kHost ||
                         found->users.contains(device) ||
                         Current()->reaches.contains(found->context) ||
                         (found->pool != nullptr && found->pool->users.contains(device));
    if (!reaches) return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

template <typename T>
CUresult Put(void* out, T value) {
  *static_cast<T*>(out) = value;
  return CUDA_SUCCESS;
}

CUresult Describe(void* out, CUpointer_attribute attribute, const Allocation& found) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return Put(out, found.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (found.size == 0) return Put(out, 0U);
      return Put(out, found.source == Source::kHost || found.is_host_page ? CU_MEMORYTYPE_HOST
                                                                          : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return Put<int>(out, found.sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return Put(out, found.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return Put<int>(out, found.source == Source::kManaged);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return Put(out, found.device);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return Put<int>(out, found.source == Source::kPlain);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
      return Put<int>(out, !found.is_host_page);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return Put(out, found.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return Put(out, found.size);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return Put<uint64_t>(out, found.source == Source::kPage);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return Put(out, found.pool);
    default:
      return CUDA_ERROR_NOT_SUPPORTED;
  }
}

CUstream PerThread(CUstream stream) { return stream != nullptr ? stream : CU_STREAM_PER_THREAD; }

}  // namespace

void FreeMemoryOf(CUcontext context) {
  for (auto next = allocations.begin(); next != allocations.end();) {
    const Allocation& allocation = next++->second;
    if (allocation.context == context) Remove(allocation);
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h's names are terse.
STAND_IN(cuDeviceTotalMem_v2, 3020, (size_t* total, CUdevice), { *total = kCapacity; });

STAND_IN(cuMemGetInfo_v2, 3020, (size_t* free, size_t* total), {
  STAND_IN_CHECK(CheckContext());
  *free = kCapacity - UsedByAll(Current()->device);
  *total = kCapacity;
});

STAND_IN(cuMemAlloc_v2, 3020, (CUdeviceptr * out, size_t size),
         { return Allocate(out, size, Source::kPlain); });
STAND_IN(cuMemAllocManaged, 6000, (CUdeviceptr * out, size_t size, unsigned),
         { return Allocate(out, size, Source::kManaged); });
STAND_IN(cuMemAllocHost_v2, 3020, (void** out, size_t size),
         { return Allocate(out, size, Source::kHost); });
STAND_IN(cuMemHostAlloc, 2020, (void** out, size_t size, unsigned flags),
         { return Allocate(out, size, Source::kHost, flags); });

STAND_IN(cuMemHostRegister_v2, 6050, (void*, size_t, unsigned), { return CheckContext(); });
STAND_IN(cuMemHostUnregister, 4000, (void*), { return CheckContext(); });

STAND_IN(cuMemAllocPitch_v2, 3020,
         (CUdeviceptr * out, size_t* pitch, size_t width, size_t height, unsigned element), {
           if (element != 4 && element != 8 && element != 16) return CUDA_ERROR_INVALID_VALUE;
           *pitch = (width + 511) / 512 * 512;
           return Allocate(out, *pitch * height, Source::kPlain);
         });

STAND_IN(cuMemAllocAsync, 11020, (CUdeviceptr * out, size_t size, CUstream stream),
         { return AllocateOn(out, size, nullptr, stream); });
STAND_IN(cuMemAllocAsync_ptsz, 11020, (CUdeviceptr * out, size_t size, CUstream stream),
         { return AllocateOn(out, size, nullptr, PerThread(stream)); });
STAND_IN(cuMemAllocFromPoolAsync, 11020,
         (CUdeviceptr * out, size_t size, CUmemoryPool pool, CUstream stream),
         { return AllocateOn(out, size, pool, stream); });

STAND_IN(cuMemFree_v2, 3020, (CUdeviceptr start), { return Free(start, Source::kPlain); });
STAND_IN(cuMemFreeHost, 2000, (void* start),
         { return Free(reinterpret_cast<CUdeviceptr>(start), Source::kHost); });
STAND_IN(cuMemFreeAsync, 11020, (CUdeviceptr start, CUstream stream),
         { return FreeOn(start, stream); });
STAND_IN(cuMemFreeAsync_ptsz, 11020, (CUdeviceptr start, CUstream stream),
         { return FreeOn(start, PerThread(stream)); });

STAND_IN(cuDeviceGetDefaultMemPool, 11020, (CUmemoryPool * pool, CUdevice device),
         { *pool = &default_pools.at(device); });
STAND_IN(cuDeviceSetMemPool, 11020, (CUdevice device, CUmemoryPool pool),
         { current_pools.at(device) = pool; });
STAND_IN(cuMemPoolCreate, 11020, (CUmemoryPool * pool, const CUmemPoolProps*),
         { *pool = new CUmemPoolHandle_st(); });
STAND_IN(cuMemPoolTrimTo, 11020, (CUmemoryPool, size_t), {});
STAND_IN(cuMemPoolSetAccess, 11020, (CUmemoryPool pool, const CUmemAccessDesc* grant, size_t),
         { pool->users.insert(grant->location.id); });

STAND_IN(cuMemPoolGetAttribute, 11020, (CUmemoryPool pool, CUmemPool_attribute, void* out), {
  cuuint64_t bytes = 0;
  for (const auto& [start, each] : allocations) bytes += each.pool == pool ? each.size : 0;
  return Put(out, bytes);
});

STAND_IN(cuMemGetAllocationGranularity, 10020,
         (size_t* size, const CUmemAllocationProp*, CUmemAllocationGranularity_flags),
         { *size = kPage; });
STAND_IN(cuMemAddressReserve, 10020,
         (CUdeviceptr * out, size_t size, size_t, CUdeviceptr, unsigned long long),
         { *out = Reserve(size); });
STAND_IN(cuMemAddressFree, 10020, (CUdeviceptr, size_t), {});

STAND_IN(cuMemCreate, 10020,
         (CUmemGenericAllocationHandle * out, size_t size, const CUmemAllocationProp* properties,
          unsigned long long),
         {
           const bool is_on_host = properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
           if (!is_on_host) STAND_IN_CHECK(Take(properties->location.id, size));
           *out = reinterpret_cast<uintptr_t>(new Page{size, properties->location.id, is_on_host});
         });

STAND_IN(cuMemRelease, 10020, (CUmemGenericAllocationHandle handle), {
  const std::unique_ptr<Page> page(reinterpret_cast<Page*>(handle));
  if (!page->is_on_host) Used(page->device) -= page->size;
});

// Two addresses of one page would not share their bytes, so a move is refused.
STAND_IN(cuMemMap, 10020,
         (CUdeviceptr start, size_t size, size_t, CUmemGenericAllocationHandle handle,
          unsigned long long),
         {
           Page& page = *reinterpret_cast<Page*>(handle);
           if (std::exchange(page.was_mapped, true)) std::abort();
           Add({.start = start,
                .size = size,
                .source = Source::kPage,
                .device = page.device,
                .is_host_page = page.is_on_host});
         });

STAND_IN(cuMemUnmap, 10020, (CUdeviceptr start, size_t size), {
  for (const CUdeviceptr end = start + size; start < end;) {
    const Allocation& page = allocations.at(start);
    start += page.size;
    Remove(page);
  }
});

STAND_IN(cuMemSetAccess, 10020,
         (CUdeviceptr start, size_t size, const CUmemAccessDesc* grant, size_t), {
           for (const CUdeviceptr end = start + size; start < end; start += Around(start)->size) {
             if (grant->location.type != CU_MEM_LOCATION_TYPE_DEVICE) continue;
             Around(start)->users.insert(grant->location.id);
           }
         });

STAND_IN(cuMemRetainAllocationHandle, 11000, (CUmemGenericAllocationHandle*, void* pointer), {
  const Allocation* const found = Around(reinterpret_cast<CUdeviceptr>(pointer));
  if (found == nullptr || found->source != Source::kPage) return CUDA_ERROR_INVALID_VALUE;
});

STAND_IN(cuIpcGetMemHandle, 4010, (CUipcMemHandle * handle, CUdeviceptr address), {
  const Allocation* const found = Around(address);
  if (found == nullptr || found->source != Source::kPlain) return CUDA_ERROR_INVALID_VALUE;
  return Put(handle, found->start);
});

STAND_IN(cuMemGetAddressRange_v2, 3020, (CUdeviceptr * start, size_t* size, CUdeviceptr address), {
  const Allocation* const found = Around(address);
  if (found == nullptr) return CUDA_ERROR_NOT_FOUND;
  *start = found->start;
  *size = found->size;
});

STAND_IN(cuMemHostGetFlags, 2030, (unsigned* flags, void* pointer), {
  const Allocation* const found = Around(reinterpret_cast<CUdeviceptr>(pointer));
  if (found == nullptr || found->source != Source::kHost) return CUDA_ERROR_INVALID_VALUE;
  *flags = found->flags | CU_MEMHOSTALLOC_DEVICEMAP;
});

STAND_IN(cuPointerGetAttribute, 4000,
         (void* out, CUpointer_attribute attribute, CUdeviceptr address), {
           const Allocation* const found = Around(address);
           return found != nullptr ? Describe(out, attribute, *found) : CUDA_ERROR_INVALID_VALUE;
         });

STAND_IN(cuPointerGetAttributes, 7000,
         (unsigned count, CUpointer_attribute* attributes, void** out, CUdeviceptr address), {
           const Allocation found = Around(address) != nullptr ? *Around(address) : Allocation();
           for (unsigned i = 0; i < count; ++i)
             STAND_IN_CHECK(Describe(out[i], attributes[i], found));
         });

STAND_IN(cuPointerSetAttribute, 6000, (const void* value, CUpointer_attribute, CUdeviceptr address),
         {
           Allocation* const found = Around(address);
           if (found == nullptr) return CUDA_ERROR_INVALID_VALUE;
           if (found->source == Source::kPage) return CUDA_ERROR_NOT_SUPPORTED;
           found->sync_memops = *static_cast<const int*>(value) != 0;
         });

STAND_IN(cuMemsetD8Async, 3020,
         (CUdeviceptr start, unsigned char value, size_t size, CUstream stream), {
           STAND_IN_CHECK(Reach(start, size));
           Enqueue(Resolve(stream), {}, [=] { std::memset(Pointer(start), value, size); });
         });

STAND_IN(cuMemcpyAsync, 4000, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream), {
  if (Around(from) == nullptr && Around(to) == nullptr) return CUDA_ERROR_INVALID_VALUE;
  AwaitUnlocked({Resolve(stream)->last});
  // Between devices, only plain memory is copied without peer access.
  if (Around(from) != nullptr && Around(from)->source == Source::kPage)
    STAND_IN_CHECK(Reach(from, size));
  std::memcpy(Pointer(to), Pointer(from), size);
});
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
