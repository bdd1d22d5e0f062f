// Loads NVIDIA's driver library and finds its entry points.
#ifndef TARN_ALLOCATOR_DRIVER_CUDA_CUDA_LIBRARY_H_
#define TARN_ALLOCATOR_DRIVER_CUDA_CUDA_LIBRARY_H_

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

#include "allocator/base/status.h"

// Each name, without its "cu", and the CUDA version whose signature Tarn calls. Asking for that
// version keeps a newer header or driver from substituting another signature.
#define TARN_CUDA_ENTRY_POINTS(X)           \
  X(CtxEnablePeerAccess, 4000)              \
  X(CtxGetCurrent, 4000)                    \
  X(CtxGetDevice, 2000)                     \
  X(CtxGetId, 12000)                        \
  X(CtxPopCurrent, 4000)                    \
  X(CtxPushCurrent, 4000)                   \
  X(CtxRecordEvent, 12050)                  \
  X(CtxSetCurrent, 4000)                    \
  X(CtxSynchronize, 2000)                   \
  X(DeviceCanAccessPeer, 4000)              \
  X(DeviceGet, 2000)                        \
  X(DeviceGetAttribute, 2000)               \
  X(DeviceGetUuid, 11040)                   \
  X(DevicePrimaryCtxGetState, 7000)         \
  X(DevicePrimaryCtxRelease, 11000)         \
  X(DevicePrimaryCtxRetain, 7000)           \
  X(DeviceTotalMem, 3020)                   \
  X(EventCreate, 2000)                      \
  X(EventDestroy, 4000)                     \
  X(EventElapsedTime, 2000)                 \
  X(EventQuery, 2000)                       \
  X(EventRecord, 2000)                      \
  X(GetErrorString, 6000)                   \
  X(GraphNodeGetDependencies, 12030)        \
  X(GraphRetainUserObject, 11030)           \
  X(Init, 2000)                             \
  X(IpcCloseMemHandle, 4010)                \
  X(IpcGetMemHandle, 4010)                  \
  X(IpcOpenMemHandle, 11000)                \
  X(MemAddressFree, 10020)                  \
  X(MemAddressReserve, 10020)               \
  X(MemAlloc, 3020)                         \
  X(MemCreate, 10020)                       \
  X(MemExportToShareableHandle, 10020)      \
  X(MemFree, 3020)                          \
  X(MemFreeAsync, 11020)                    \
  X(MemFreeHost, 2000)                      \
  X(MemGetAddressRange, 3020)               \
  X(MemGetAllocationGranularity, 10020)     \
  X(MemGetInfo, 3020)                       \
  X(MemHostAlloc, 2020)                     \
  X(MemHostRegister, 6050)                  \
  X(MemHostUnregister, 4000)                \
  X(MemImportFromShareableHandle, 10020)    \
  X(MemMap, 10020)                          \
  X(MemRelease, 10020)                      \
  X(MemRetainAllocationHandle, 11000)       \
  X(MemSetAccess, 10020)                    \
  X(MemUnmap, 10020)                        \
  X(MemcpyAsync, 4000)                      \
  X(MemsetD8Async, 3020)                    \
  X(PointerGetAttribute, 4000)              \
  X(StreamBatchMemOp, 11070)                \
  X(StreamCreateWithPriority, 5050)         \
  X(StreamDestroy, 4000)                    \
  X(StreamGetCaptureInfo, 12030)            \
  X(StreamGetCtx, 9020)                     \
  X(StreamGetId, 12000)                     \
  X(StreamIsCapturing, 10000)               \
  X(StreamSynchronize, 2000)                \
  X(StreamWaitEvent, 3020)                  \
  X(ThreadExchangeStreamCaptureMode, 10010) \
  X(UserObjectCreate, 11030)                \
  X(UserObjectRelease, 11030)

namespace tarn {

// In these entry points stream 0 is the legacy stream.
struct CudaLibrary {
#define TARN_DECLARE(name, version) PFN_cu##name##_v##version name = nullptr;
  TARN_CUDA_ENTRY_POINTS(TARN_DECLARE)
#undef TARN_DECLARE

  // Stores a value in a context, with a function to call when the context ends. No documented call
  // tells of that. This is the private one on which every CUDA runtime relies for it, and null if
  // the driver does not offer it.
  CUresult (*CtxSetLocal)(CUcontext context, void* key, void* value,
                          void (*on_end)(CUcontext context, void* key, void* value)) = nullptr;

  // Opens the library, which is never closed as it starts threads, and initialises it. The failure
  // is kInsufficientDriver or kNoDevice, and tells a user what is wrong.
  Status Load(const std::string& file);

  std::string Describe(CUresult result) const;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_CUDA_CUDA_LIBRARY_H_
