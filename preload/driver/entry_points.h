// The driver's functions that the preloaded library replaces or calls.
#ifndef TARN_PRELOAD_DRIVER_ENTRY_POINTS_H_
#define TARN_PRELOAD_DRIVER_ENTRY_POINTS_H_

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstdint>

// Each row has an exported symbol, the name and the CUDA version by which cuGetProcAddress knows
// it, and its type. Names lack their "cu". A symbol that ends in _ptsz is the per-thread form.
#define TARN_BOTH(X, symbol, ...) X(symbol, __VA_ARGS__) X(symbol##_ptsz, __VA_ARGS__)
#define TARN_HOOKED_CALLS(X)                                                                      \
  X(CtxCreate_v2, CtxCreate, 3020, PFN_cuCtxCreate_v3020)                                         \
  X(CtxCreate_v3, CtxCreate, 11040, PFN_cuCtxCreate_v11040)                                       \
  X(CtxCreate_v4, CtxCreate, 12050, PFN_cuCtxCreate_v12050)                                       \
  X(CtxDestroy, CtxDestroy, 2000, PFN_cuCtxDestroy_v4000)                                         \
  X(CtxDestroy_v2, CtxDestroy, 4000, PFN_cuCtxDestroy_v4000)                                      \
  X(CtxDetach, CtxDetach, 2000, PFN_cuCtxDetach_v2000)                                            \
  X(CtxDisablePeerAccess, CtxDisablePeerAccess, 4000, PFN_cuCtxDisablePeerAccess_v4000)           \
  X(CtxEnablePeerAccess, CtxEnablePeerAccess, 4000, PFN_cuCtxEnablePeerAccess_v4000)              \
  X(DevicePrimaryCtxRelease, DevicePrimaryCtxRelease, 7000, PFN_cuDevicePrimaryCtxRelease_v11000) \
  X(DevicePrimaryCtxRelease_v2, DevicePrimaryCtxRelease, 11000,                                   \
    PFN_cuDevicePrimaryCtxRelease_v11000)                                                         \
  X(DevicePrimaryCtxReset, DevicePrimaryCtxReset, 7000, PFN_cuDevicePrimaryCtxReset_v11000)       \
  X(DevicePrimaryCtxReset_v2, DevicePrimaryCtxReset, 11000, PFN_cuDevicePrimaryCtxReset_v11000)   \
  X(DevicePrimaryCtxRetain, DevicePrimaryCtxRetain, 7000, PFN_cuDevicePrimaryCtxRetain_v7000)     \
  X(DeviceSetMemPool, DeviceSetMemPool, 11020, PFN_cuDeviceSetMemPool_v11020)                     \
  X(GetProcAddress, GetProcAddress, 11030, PFN_cuGetProcAddress_v11030)                           \
  X(GetProcAddress_v2, GetProcAddress, 12000, PFN_cuGetProcAddress_v12000)                        \
  X(Init, Init, 2000, PFN_cuInit_v2000)                                                           \
  X(IpcGetMemHandle, IpcGetMemHandle, 4010, PFN_cuIpcGetMemHandle_v4010)                          \
  X(MemAlloc_v2, MemAlloc, 3020, PFN_cuMemAlloc_v3020)                                            \
  TARN_BOTH(X, MemAllocAsync, MemAllocAsync, 11020, PFN_cuMemAllocAsync_v11020)                   \
  X(MemAllocHost_v2, MemAllocHost, 3020, PFN_cuMemAllocHost_v3020)                                \
  X(MemAllocPitch_v2, MemAllocPitch, 3020, PFN_cuMemAllocPitch_v3020)                             \
  X(MemFree_v2, MemFree, 3020, PFN_cuMemFree_v3020)                                               \
  TARN_BOTH(X, MemFreeAsync, MemFreeAsync, 11020, PFN_cuMemFreeAsync_v11020)                      \
  X(MemFreeHost, MemFreeHost, 2000, PFN_cuMemFreeHost_v2000)                                      \
  X(MemGetAddressRange_v2, MemGetAddressRange, 3020, PFN_cuMemGetAddressRange_v3020)              \
  X(MemGetInfo_v2, MemGetInfo, 3020, PFN_cuMemGetInfo_v3020)                                      \
  X(MemHostAlloc, MemHostAlloc, 2020, PFN_cuMemHostAlloc_v2020)                                   \
  X(MemHostGetFlags, MemHostGetFlags, 2030, PFN_cuMemHostGetFlags_v2030)                          \
  X(MemPoolGetAttribute, MemPoolGetAttribute, 11020, PFN_cuMemPoolGetAttribute_v11020)            \
  X(MemPoolSetAccess, MemPoolSetAccess, 11020, PFN_cuMemPoolSetAccess_v11020)                     \
  X(MemPoolSetAttribute, MemPoolSetAttribute, 11020, PFN_cuMemPoolSetAttribute_v11020)            \
  X(MemPoolTrimTo, MemPoolTrimTo, 11020, PFN_cuMemPoolTrimTo_v11020)                              \
  X(MemRetainAllocationHandle, MemRetainAllocationHandle, 11000,                                  \
    PFN_cuMemRetainAllocationHandle_v11000)                                                       \
  X(MemSetMemPool, MemSetMemPool, 13000, PFN_cuMemSetMemPool_v13000)                              \
  X(PointerGetAttribute, PointerGetAttribute, 4000, PFN_cuPointerGetAttribute_v4000)              \
  X(PointerGetAttributes, PointerGetAttributes, 7000, PFN_cuPointerGetAttributes_v7000)           \
  X(PointerSetAttribute, PointerSetAttribute, 6000, PFN_cuPointerSetAttribute_v6000)              \
  TARN_BOTH(X, StreamBeginCapture, StreamBeginCapture, 10000, StreamCall)                         \
  TARN_BOTH(X, StreamBeginCapture_v2, StreamBeginCapture, 10010, PFN_cuStreamBeginCapture_v10010) \
  TARN_BOTH(X, StreamBeginCaptureToCig, StreamBeginCaptureToCig, 13010, BeginCigCall)             \
  TARN_BOTH(X, StreamBeginCaptureToGraph, StreamBeginCaptureToGraph, 12030,                       \
            PFN_cuStreamBeginCaptureToGraph_v12030)                                               \
  TARN_BOTH(X, StreamBeginRecaptureToGraph, StreamBeginRecaptureToGraph, 13030, RecaptureCall)    \
  X(StreamDestroy_v2, StreamDestroy, 4000, StreamCall)                                            \
  TARN_BOTH(X, StreamEndCapture, StreamEndCapture, 10000, PFN_cuStreamEndCapture_v10000)          \
  TARN_BOTH(X, StreamEndCaptureToCig, StreamEndCaptureToCig, 13010, StreamCall)

// These take memory from the driver, and are hooked only to try them again when it has none.
#define TARN_RETRIED_CALLS(X)                                                          \
  X(Array3DCreate_v2, Array3DCreate, 3020, AnyCall)                                    \
  X(ArrayCreate_v2, ArrayCreate, 3020, AnyCall)                                        \
  X(CtxSetLimit, CtxSetLimit, 3010, AnyCall)                                           \
  X(FuncLoad, FuncLoad, 12040, AnyCall)                                                \
  X(GraphInstantiate, GraphInstantiate, 10000, AnyCall)                                \
  X(GraphInstantiate_v2, GraphInstantiate, 11000, AnyCall)                             \
  X(GraphInstantiateWithFlags, GraphInstantiateWithFlags, 11040, AnyCall)              \
  TARN_BOTH(X, GraphInstantiateWithParams, GraphInstantiateWithParams, 12000, AnyCall) \
  TARN_BOTH(X, GraphLaunch, GraphLaunch, 10000, AnyCall)                               \
  TARN_BOTH(X, GraphUpload, GraphUpload, 11010, AnyCall)                               \
  X(GreenCtxCreate, GreenCtxCreate, 12040, AnyCall)                                    \
  X(KernelGetFunction, KernelGetFunction, 12000, AnyCall)                              \
  TARN_BOTH(X, LaunchCooperativeKernel, LaunchCooperativeKernel, 9000, AnyCall)        \
  X(LaunchKernel, LaunchKernel, 4000, AnyCall)                                         \
  X(LaunchKernel_ptsz, LaunchKernel, 7000, AnyCall)                                    \
  TARN_BOTH(X, LaunchKernelEx, LaunchKernelEx, 11060, AnyCall)                         \
  X(LibraryGetGlobal, LibraryGetGlobal, 12000, AnyCall)                                \
  X(LibraryGetKernel, LibraryGetKernel, 12000, AnyCall)                                \
  X(LibraryGetModule, LibraryGetModule, 12000, AnyCall)                                \
  X(LibraryLoadData, LibraryLoadData, 12000, AnyCall)                                  \
  X(LibraryLoadFromFile, LibraryLoadFromFile, 12000, AnyCall)                          \
  TARN_BOTH(X, MemAllocFromPoolAsync, MemAllocFromPoolAsync, 11020, AnyCall)           \
  X(MemAllocManaged, MemAllocManaged, 6000, AnyCall)                                   \
  X(MemCreate, MemCreate, 10020, AnyCall)                                              \
  X(MemHostRegister_v2, MemHostRegister, 6050, AnyCall)                                \
  X(MemMap, MemMap, 10020, AnyCall)                                                    \
  X(MemSetAccess, MemSetAccess, 10020, AnyCall)                                        \
  X(MipmappedArrayCreate, MipmappedArrayCreate, 5000, AnyCall)                         \
  X(ModuleGetFunction, ModuleGetFunction, 2000, AnyCall)                               \
  X(ModuleGetGlobal_v2, ModuleGetGlobal, 3020, AnyCall)                                \
  X(ModuleLoad, ModuleLoad, 2000, AnyCall)                                             \
  X(ModuleLoadData, ModuleLoadData, 2000, AnyCall)                                     \
  X(ModuleLoadDataEx, ModuleLoadDataEx, 2010, AnyCall)                                 \
  X(ModuleLoadFatBinary, ModuleLoadFatBinary, 2000, AnyCall)                           \
  X(StreamCreate, StreamCreate, 2000, AnyCall)                                         \
  X(StreamCreateWithPriority, StreamCreateWithPriority, 5050, AnyCall)

// These are only called.
#define TARN_UNHOOKED_CALLS(X)                                                                     \
  X(CtxGetCurrent, CtxGetCurrent, 4000, PFN_cuCtxGetCurrent_v4000)                                 \
  X(CtxGetDevice, CtxGetDevice, 2000, PFN_cuCtxGetDevice_v2000)                                    \
  X(CtxGetFlags, CtxGetFlags, 7000, PFN_cuCtxGetFlags_v7000)                                       \
  X(CtxGetId, CtxGetId, 12000, PFN_cuCtxGetId_v12000)                                              \
  X(CtxPopCurrent_v2, CtxPopCurrent, 4000, PFN_cuCtxPopCurrent_v4000)                              \
  X(CtxPushCurrent_v2, CtxPushCurrent, 4000, PFN_cuCtxPushCurrent_v4000)                           \
  X(CtxRecordEvent, CtxRecordEvent, 12050, PFN_cuCtxRecordEvent_v12050)                            \
  X(CtxSetFlags, CtxSetFlags, 12010, PFN_cuCtxSetFlags_v12010)                                     \
  X(DeviceGetAttribute, DeviceGetAttribute, 2000, PFN_cuDeviceGetAttribute_v2000)                  \
  X(DeviceGetCount, DeviceGetCount, 2000, PFN_cuDeviceGetCount_v2000)                              \
  X(DeviceGetDefaultMemPool, DeviceGetDefaultMemPool, 11020, PFN_cuDeviceGetDefaultMemPool_v11020) \
  X(DevicePrimaryCtxGetState, DevicePrimaryCtxGetState, 7000,                                      \
    PFN_cuDevicePrimaryCtxGetState_v7000)                                                          \
  X(EventCreate, EventCreate, 2000, PFN_cuEventCreate_v2000)                                       \
  X(EventDestroy_v2, EventDestroy, 4000, PFN_cuEventDestroy_v4000)                                 \
  X(EventQuery, EventQuery, 2000, PFN_cuEventQuery_v2000)                                          \
  X(EventSynchronize, EventSynchronize, 2000, PFN_cuEventSynchronize_v2000)                        \
  X(StreamGetCtx, StreamGetCtx, 9020, PFN_cuStreamGetCtx_v9020)                                    \
  X(StreamIsCapturing, StreamIsCapturing, 10000, PFN_cuStreamIsCapturing_v10000)                   \
  X(ThreadExchangeStreamCaptureMode, ThreadExchangeStreamCaptureMode, 10010,                       \
    PFN_cuThreadExchangeStreamCaptureMode_v10010)

namespace tarn::preload {

using StreamCall = CUresult (*)(CUstream);
// The oldest headers that build Tarn lack these two.
using BeginCigCall = CUresult (*)(CUstream, void* parameters);
using RecaptureCall = CUresult (*)(CUstream, CUstreamCaptureMode, CUgraph, void* callback,
                                   void* user_data);

// x86-64 passes every integer and pointer in a word of its own, and a function ignores the words
// that it does not have. So this forwards any call of up to 11 of them, as cuLaunchKernel has.
using Word = uint64_t;
using AnyCall = CUresult (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_DRIVER_ENTRY_POINTS_H_
