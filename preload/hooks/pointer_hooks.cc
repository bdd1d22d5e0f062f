// The calls that ask about an address. The driver knows only the pages that hold Tarn's blocks.
#include <atomic>

#include "preload/hooks/hooks.h"
#include "preload/serve/blocks.h"
#include "preload/serve/contexts.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

// A handle names a whole allocation of the driver's, with no guard bytes at its start.
bool IsShareable(const Block& block) {
  const Backing backing = Tarn().options.backing;
  CUdeviceptr start = 0;
  size_t size = 0;
  return block.kind == Kind::kDevice && !block.is_on_host &&
         (backing == Backing::kWhole || backing == Backing::kSeparate) &&
         WithContext(block.context->handle,
                     [&] { return driver::MemGetAddressRange_v2(&start, &size, block.start); }) ==
             CUDA_SUCCESS &&
         start == block.start;
}

// Corrects what the driver wrote. Callers disagree about the size of a boolean or a mask, so only
// its low byte is touched.
void Correct(const Block& block, CUpointer_attribute attribute, void* value) {
  if (value == nullptr) return;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      if (block.kind == Kind::kDevice) *static_cast<CUcontext*>(value) = block.context->handle;
      break;
    // These two differ for a block that has overflowed to the host.
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (block.kind != Kind::kPinned) *static_cast<CUmemorytype*>(value) = CU_MEMORYTYPE_DEVICE;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      if (block.kind != Kind::kPinned) *static_cast<int*>(value) = block.device;
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      *static_cast<CUdeviceptr*>(value) = block.start;
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      *static_cast<size_t*>(value) = block.size;
      break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      *static_cast<unsigned long long*>(value) = block.buffer_id();
      break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      *static_cast<bool*>(value) = block.word.sync_memops;
      break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      if (!IsShareable(block)) *static_cast<bool*>(value) = false;
      break;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      *static_cast<unsigned char*>(value) = CU_MEM_HANDLE_TYPE_NONE;
      break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      if (block.kind != Kind::kOrdered) break;
      driver::DeviceGetDefaultMemPool(static_cast<CUmemoryPool*>(value), block.device);
      break;
    default:
      break;
  }
}

// Mapped pages do not take the attribute, but a context does, for all its memory.
CUresult TurnOnSyncMemops(const Block& block) {
  const unsigned on = 1;
  const CUresult result =
      driver::PointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block.start);
  if (result != CUDA_ERROR_NOT_SUPPORTED || block.kind != Kind::kDevice) return result;
  return WithContext(block.context->handle, [] {
    unsigned flags = 0;
    const CUresult read = driver::CtxGetFlags(&flags);
    return read == CUDA_SUCCESS ? driver::CtxSetFlags(flags | CU_CTX_SYNC_MEMOPS) : read;
  });
}

}  // namespace

CUresult hook::MemGetAddressRange_v2(CUdeviceptr* start, size_t* size, CUdeviceptr address) {
  const auto [block, asked] = LookUp(address);
  const CUresult result = driver::MemGetAddressRange_v2(start, size, asked);
  if (result == CUDA_SUCCESS && block && start != nullptr) *start = block->start;
  if (result == CUDA_SUCCESS && block && size != nullptr) *size = block->size;
  return result;
}

CUresult hook::PointerGetAttribute(void* value, CUpointer_attribute attribute,
                                   CUdeviceptr address) {
  const auto [block, asked] = LookUp(address);
  const CUresult result = driver::PointerGetAttribute(value, attribute, asked);
  if (result == CUDA_SUCCESS && block) Correct(*block, attribute, value);
  return result;
}

CUresult hook::PointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                    CUdeviceptr address) {
  const auto [block, asked] = LookUp(address);
  const CUresult result = driver::PointerGetAttributes(count, attributes, values, asked);
  if (result != CUDA_SUCCESS) return result;
  for (unsigned i = 0; i < count; ++i) {
    if (block) {
      Correct(*block, attributes[i], values[i]);
    } else if (asked != address && attributes[i] == CU_POINTER_ATTRIBUTE_HOST_POINTER) {
      // The driver may echo an address that it does not know.
      auto& echoed = *static_cast<CUdeviceptr*>(values[i]);
      if (echoed == asked) echoed = address;
    }
  }
  return result;
}

CUresult hook::PointerSetAttribute(const void* value, CUpointer_attribute attribute,
                                   CUdeviceptr address) {
  const auto [block, asked] = LookUp(address);
  if (!block || value == nullptr || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS) {
    return driver::PointerSetAttribute(value, attribute, asked);
  }
  // It is never turned off in the driver, where it also covers the block's neighbours.
  const bool on = *static_cast<const unsigned char*>(value) != 0;
  const CUresult result = on ? TurnOnSyncMemops(*block) : CUDA_SUCCESS;
  if (result == CUDA_SUCCESS)
    ChangeBlock(block->start, [on](Block& live) { live.word.sync_memops = on; });
  return result;
}

CUresult hook::MemHostGetFlags(unsigned* flags, void* pointer) {
  const auto [block, asked] = LookUp(reinterpret_cast<CUdeviceptr>(pointer));
  const CUresult result = driver::MemHostGetFlags(flags, reinterpret_cast<void*>(asked));
  // With unified addresses, the driver maps all pinned memory.
  if (result == CUDA_SUCCESS && block)
    *flags = block->word.pinned_flags | CU_MEMHOSTALLOC_DEVICEMAP;
  return result;
}

// NCCL asks this to learn whether a buffer is the program's own mapping, and would share the page.
CUresult hook::MemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* pointer) {
  const auto [block, asked] = LookUp(reinterpret_cast<CUdeviceptr>(pointer));
  if (block) return CUDA_ERROR_INVALID_VALUE;
  return driver::MemRetainAllocationHandle(handle, reinterpret_cast<void*>(asked));
}

CUresult hook::IpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  const auto [block, asked] = LookUp(address);
  if (!block) return driver::IpcGetMemHandle(handle, asked);
  if (block->kind != Kind::kDevice) return CUDA_ERROR_INVALID_VALUE;
  if (IsShareable(*block)) {
    const CUresult result = driver::IpcGetMemHandle(handle, address);
    if (result == CUDA_SUCCESS)
      ChangeBlock(block->start, [](Block& live) { live.word.exported = true; });
    return result;
  }
  static constinit std::atomic<bool> warned{false};
  if (!warned.exchange(true)) {
    Warn(block->is_on_host
             ? "cudaIpcGetMemHandle cannot share a block that has overflowed to the host"
             : "cudaIpcGetMemHandle needs a block that is a whole allocation of the driver's. Take "
               "backing=mapped, backing=plain and debug=1 out of TARN_OPTIONS");
  }
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace tarn::preload
