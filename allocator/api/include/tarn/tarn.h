/* Tarn's C API: a caching, stream-ordered allocator for device memory.
 *
 * Every function is thread-safe, needs no initialisation, and returns cudaSuccess or an error that
 * tarnGetLastErrorMessage explains. Stream 0 is the legacy stream, or the per-thread stream in a
 * file compiled with `--default-stream per-thread`. */
#ifndef TARN_TARN_H_
#define TARN_TARN_H_

/* NOLINTBEGIN: the names and idioms here are C's and CUDA's. */

#include "tarn/common.h"
#include "tarn/profile.h"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define tarnMallocAsync tarnMallocAsync_ptsz
#define tarnCallocAsync tarnCallocAsync_ptsz
#define tarnMallocFromPoolAsync tarnMallocFromPoolAsync_ptsz
#define tarnCallocFromPoolAsync tarnCallocFromPoolAsync_ptsz
#define tarnFreeAsync tarnFreeAsync_ptsz
#define tarnMallocHostAsync tarnMallocHostAsync_ptsz
#define tarnFreeHostAsync tarnFreeHostAsync_ptsz
#define tarnCaptureUsePool tarnCaptureUsePool_ptsz
#define tarnStreamFence tarnStreamFence_ptsz
#define tarnRecordStream tarnRecordStream_ptsz
#define tarnStreamSetName tarnStreamSetName_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Allocation ---------------------------------------------------------------------------- */

/* As cudaMallocAsync: the block is usable in stream order, on the stream's device, and is aligned
 * to 512 bytes. A size of 0 and any failure give a null pointer. If the stream is capturing, the
 * graph owns the memory. */
TARN_API cudaError_t tarnMallocAsync(void** ptr, size_t size, cudaStream_t stream);

/* The same, and queues a memset to zero on the stream. */
TARN_API cudaError_t tarnCallocAsync(void** ptr, size_t size, cudaStream_t stream);

/* As cudaFreeAsync: every use of the block is ordered before this point of the stream, or is on a
 * stream given to tarnRecordStream. A pointer from CUDA's own allocators goes back to the driver.
 */
TARN_API cudaError_t tarnFreeAsync(void* ptr, cudaStream_t stream);

/* As dropping an array into CuPy's or PyTorch's own pool: the stream that allocated the block may
 * reuse it at once, and no other until a trim, tarnFree, tarnDeviceFence or a shortage has fenced
 * the whole context. It needs no current context and never waits, and that stream may be destroyed,
 * capturing or another thread's.
 *
 * A block from a capture in progress is reused in that capture, by its own stream alone, if that
 * stream has been given to tarnRecordStream. Otherwise it stays unused until the graph is gone. */
TARN_API cudaError_t tarnFreeToOwner(void* ptr);

/* Declares that `stream` uses the block that holds `ptr`, before or after this call. The block's
 * free then covers all that the stream has queued by the time of the free, so the stream must
 * outlive the free. */
TARN_API cudaError_t tarnRecordStream(void* ptr, cudaStream_t stream);

/* As cudaMalloc: the block is on the current device, and is usable on any stream at once. */
TARN_API cudaError_t tarnMalloc(void** ptr, size_t size);

/* As cudaFree: waits for the device, or with `free=defer` queues a fence behind all its work.
 * A pointer from CUDA's own allocators goes back to the driver. Null only makes a context current,
 * and so fails if there is no device. */
TARN_API cudaError_t tarnFree(void* ptr);

/* Returns free pages to the driver until each pool, on every device, holds at most
 * `bytes_to_keep` or has only pages with live blocks. Waits for work that still uses freed blocks,
 * for at most the `timeout` option if that is set. A trim to 0 also returns idle overflow. */
TARN_API cudaError_t tarnTrimTo(size_t bytes_to_keep);

/* Called when an allocation is about to fail or overflow, on its thread and with no lock held, so
 * it may call Tarn. It returns nonzero to have the allocation tried again. `device` is -1 for host
 * memory, and `attempt` counts from 1. Its own allocations do not call it. */
typedef int (*tarnOutOfMemoryHandler)(size_t size, int device, int attempt, void* user_data);

/* Replaces the handler that the last such call set. Null removes it. */
TARN_API cudaError_t tarnSetOutOfMemoryHandler(tarnOutOfMemoryHandler handler, void* user_data);

/* For libraries: these handlers replace no other. All are called, in the order in which they were
 * added and before the one that is set, and any of them can have the allocation tried again. */
TARN_API cudaError_t tarnAddOutOfMemoryHandler(tarnOutOfMemoryHandler handler, void* user_data);
TARN_API cudaError_t tarnRemoveOutOfMemoryHandler(tarnOutOfMemoryHandler handler, void* user_data);

/* Called every 50 ms on a thread that is waiting for freed memory, and may not call Tarn. Nonzero
 * ends the wait, and an allocation or a trim then fails with cudaErrorTimeout. `nested` is nonzero
 * if the call that waits is an out-of-memory handler's, which may hold another library's locks. */
typedef int (*tarnInterruptHandler)(int nested, void* user_data);

/* Any of the handlers that have been added can end a wait. Adding one again changes nothing. */
TARN_API cudaError_t tarnAddInterruptHandler(tarnInterruptHandler handler, void* user_data);

/* With `debug=1`: waits for the device, and checks the guard bytes of every block. It fails with
 * cudaErrorIllegalAddress, which is not sticky, if any were overwritten since the last call. */
TARN_API cudaError_t tarnCheckGuards(void);

/* It grows at its end. */
typedef struct tarnPointerInfo {
  void* base;      /* Null if no live block holds the address. */
  size_t size;     /* As requested. */
  tarnPool_t pool; /* Null if the address is not Tarn's, in a live block or otherwise. */
  int device;      /* -1 for pinned host memory. */
  int is_on_host;  /* Also 1 for a device's block that `overflow` or `place` has put there. */
} tarnPointerInfo;

TARN_API cudaError_t tarnPointerGetInfoSized(const void* ptr, tarnPointerInfo* info,
                                             size_t struct_size);

/* Describes the live block that holds `ptr`, which may be any address. */
static inline cudaError_t tarnPointerGetInfo(const void* ptr, tarnPointerInfo* info) {
  return tarnPointerGetInfoSized(ptr, info, sizeof(tarnPointerInfo));
}

/* Explains the calling thread's latest failure, or is empty. Valid until its next failure. */
TARN_API const char* tarnGetLastErrorMessage(void);

/* ---- Pinned host memory -------------------------------------------------------------------- */

/* As cudaMallocHost and cudaFreeHost. Freeing waits for the devices as tarnFree does. */
TARN_API cudaError_t tarnMallocHost(void** ptr, size_t size);
TARN_API cudaError_t tarnFreeHost(void* ptr);

/* The block is usable by the host and by any stream at once. After the free, it is reused only
 * when the work queued on `stream`, and on those given to tarnRecordStream, has finished. */
TARN_API cudaError_t tarnMallocHostAsync(void** ptr, size_t size, cudaStream_t stream);
TARN_API cudaError_t tarnFreeHostAsync(void* ptr, cudaStream_t stream);

/* ---- Options and pools --------------------------------------------------------------------- */

/* Sets options in the form of TARN_OPTIONS, which overrides them key by key. After any other
 * call to Tarn it fails with cudaErrorNotPermitted. */
TARN_API cudaError_t tarnConfigure(const char* options);

TARN_API cudaError_t tarnGetDefaultPool(tarnPool_t* pool, int device);

/* The pool of memory pinned through the current device, for its statistics and for trimming. */
TARN_API cudaError_t tarnGetHostPool(tarnPool_t* pool);

/* The pool has the process's options, and then `options`, which may be null. With `device` -1 it is
 * of pinned memory, which ends with the first context that allocates from it. */
TARN_API cudaError_t tarnPoolCreate(tarnPool_t* pool, int device, const char* options);

/* The same, with a name for reports and for tarnPoolFind. No two pools have the same name. */
TARN_API cudaError_t tarnPoolCreateNamed(tarnPool_t* pool, const char* name, int device,
                                         const char* options);
TARN_API cudaError_t tarnPoolFind(tarnPool_t* pool, const char* name);

/* Lets `peer_device` read and write the pool's memory, present and future. It takes the place of
 * cudaDeviceEnablePeerAccess, which does not reach mapped pages. For a default pool it also
 * reaches the mapped pages that its device opens with tarnIpcOpenMemHandle. */
TARN_API cudaError_t tarnPoolEnableAccess(tarnPool_t pool, int peer_device);

/* Changes the pool's `limit`, and trims the pool to it. SIZE_MAX is none. A pool whose live blocks
 * keep it above the limit does not grow. */
TARN_API cudaError_t tarnPoolSetLimit(tarnPool_t pool, size_t limit);

/* Waits for the device. Fails, and changes nothing, if the pool is a default one, or if a live
 * block or a graph has its memory. */
TARN_API cudaError_t tarnPoolDestroy(tarnPool_t pool);

/* The pool is on the stream's device or, where there is no stream, on the current one. */
TARN_API cudaError_t tarnMallocFromPoolAsync(void** ptr, size_t size, tarnPool_t pool,
                                             cudaStream_t stream);
TARN_API cudaError_t tarnCallocFromPoolAsync(void** ptr, size_t size, tarnPool_t pool,
                                             cudaStream_t stream);
TARN_API cudaError_t tarnMallocFromPool(void** ptr, size_t size, tarnPool_t pool);
TARN_API cudaError_t tarnPoolTrimTo(tarnPool_t pool, size_t bytes_to_keep);

/* ---- Pausing ------------------------------------------------------------------------------- */

typedef enum tarnPauseMode {
  tarnPauseKeep = 0, /* Live blocks are copied to pinned host memory, and come back as they were. */
  tarnPauseDrop = 1  /* They come back with undefined contents. */
} tarnPauseMode;

/* Waits for the devices that use the pool, and gives all its memory back to the driver. Its blocks
 * keep their addresses and can be freed, but no work may use them until tarnPoolResume, and an
 * allocation fails with cudaErrorNotPermitted. Pausing a paused pool does nothing, in either mode.
 *
 * After a failure the pool is running and whole. It is cudaErrorNotSupported without mapped pages,
 * cudaErrorStreamCaptureUnsupported during a capture, cudaErrorNotPermitted while a block given to
 * tarnIpcGetMemHandle is live, and cudaErrorMemoryAllocation if the host copy does not fit. */
TARN_API cudaError_t tarnPoolPause(tarnPool_t pool, tarnPauseMode mode);

/* Puts memory behind the same addresses, so that pointers and graphs from before the pause work, on
 * any stream at once. It takes other pools' idle pages and calls the out-of-memory handlers if need
 * be. After a failure the pool is paused and whole. Resuming a running pool does nothing. */
TARN_API cudaError_t tarnPoolResume(tarnPool_t pool);

/* Copies the `size` bytes at `ptr`, which lie in one live block, from a paused pool's host copy to
 * host memory at `to`, and sets `is_paused` to 1. If the block is not paused it copies nothing and
 * sets that to 0. It fails with cudaErrorInvalidValue if the pause dropped the contents. */
TARN_API cudaError_t tarnReadPaused(void* to, const void* ptr, size_t size, int* is_paused);

/* Frees the pinned buffers that the pool keeps for its next pause, apart from those that hold its
 * contents now. It fails during a capture. */
TARN_API cudaError_t tarnPoolReleaseHostBuffers(tarnPool_t pool);

/* ---- Graphs -------------------------------------------------------------------------------- */

/* Makes `pool` the default for the rest of the capture that `stream` is in, on all its streams. */
TARN_API cudaError_t tarnCaptureUsePool(cudaStream_t stream, tarnPool_t pool);

/* Tarn learns of a capture from its first call in it. Until then, another thread's tarnFree, trim
 * or shortage may fence the device, which invalidates the capture. Between these two calls none
 * does. Pairs may nest and overlap. */
TARN_API cudaError_t tarnWillCapture(void);
TARN_API cudaError_t tarnDidCapture(void);

/* ---- Sharing with other processes ---------------------------------------------------------- */

typedef struct tarnIpcMemHandle_t {
  char reserved[128];
} tarnIpcMemHandle_t;

/* As CUDA's three calls. `ptr` is anywhere in a block of device memory, which stays live until the
 * other process has closed it. Opening gives the current device access, so `flags` is 0 or
 * cudaIpcMemLazyEnablePeerAccess. Closing waits for the devices with access, and fails during a
 * capture. */
TARN_API cudaError_t tarnIpcGetMemHandle(tarnIpcMemHandle_t* handle, void* ptr);
TARN_API cudaError_t tarnIpcOpenMemHandle(void** ptr, tarnIpcMemHandle_t handle,
                                          unsigned int flags);
TARN_API cudaError_t tarnIpcCloseMemHandle(void* ptr);

/* ---- Streams ------------------------------------------------------------------------------- */

/* As cudaStreamCreateWithPriority, on the current device. Tarn works with any stream; this pair
 * serves programs that link no CUDA runtime. */
TARN_API cudaError_t tarnStreamCreate(cudaStream_t* stream, unsigned int flags, int priority);

/* A stream and its id. Only the next two calls fill one in, and it is valid until the stream is
 * destroyed, as it also is by a device reset. */
typedef struct tarnKnownStream {
  cudaStream_t handle;
  uint64_t id;
} tarnKnownStream;

/* Fails for a default stream, and for one that is capturing. */
TARN_API cudaError_t tarnStreamIdentify(tarnKnownStream* known, cudaStream_t stream);

/* The same, with a promise that every capture of the stream will lie between tarnWillCapture and
 * tarnDidCapture. A cache hit then makes no driver call. Stream 0 is the legacy stream of the
 * current context, which has to be current in the calls below too. A per-thread stream fails. */
TARN_API cudaError_t tarnStreamPromise(tarnKnownStream* known, cudaStream_t stream);

/* As tarnMallocFromPoolAsync and tarnFreeAsync, with which they may be mixed, but without asking
 * the driver for the stream's id, which is a third of those calls' time. */
TARN_API cudaError_t tarnMallocKnownAsync(void** ptr, size_t size, tarnPool_t pool,
                                          tarnKnownStream stream);
TARN_API cudaError_t tarnFreeKnownAsync(void* ptr, tarnKnownStream stream);

/* Lets other streams and captures have the blocks freed on `stream` so far, as soon as its work
 * has finished. It does not wait. Call it before a stream falls silent or starts a capture. */
TARN_API cudaError_t tarnStreamFence(cudaStream_t stream);

/* The same for the blocks that tarnFreeToOwner has freed on the current device, which pass on once
 * all its queued work has finished. It does nothing if there are none, or during a capture that
 * Tarn knows of. So call it before tarnWillCapture. Like a trim, it invalidates any other capture.
 */
TARN_API cudaError_t tarnDeviceFence(void);

/* As tarnStreamFence and then cudaStreamDestroy, for any stream. */
TARN_API cudaError_t tarnStreamDestroy(cudaStream_t stream);

/* Names the stream in statistics. The name is copied. */
TARN_API cudaError_t tarnStreamSetName(cudaStream_t stream, const char* name);

#ifdef __cplusplus
} /* extern "C" */

/* As in cuda_runtime.h, so that a `float**` needs no cast. */
template <typename T>
static inline cudaError_t tarnMalloc(T** ptr, size_t size) {
  return ::tarnMalloc((void**)(void*)ptr, size);
}
template <typename T>
static inline cudaError_t tarnMallocAsync(T** ptr, size_t size, cudaStream_t stream) {
  return ::tarnMallocAsync((void**)(void*)ptr, size, stream);
}
template <typename T>
static inline cudaError_t tarnCallocAsync(T** ptr, size_t size, cudaStream_t stream) {
  return ::tarnCallocAsync((void**)(void*)ptr, size, stream);
}
template <typename T>
static inline cudaError_t tarnMallocHost(T** ptr, size_t size) {
  return ::tarnMallocHost((void**)(void*)ptr, size);
}
template <typename T>
static inline cudaError_t tarnMallocHostAsync(T** ptr, size_t size, cudaStream_t stream) {
  return ::tarnMallocHostAsync((void**)(void*)ptr, size, stream);
}
template <typename T>
static inline cudaError_t tarnMallocFromPool(T** ptr, size_t size, tarnPool_t pool) {
  return ::tarnMallocFromPool((void**)(void*)ptr, size, pool);
}
template <typename T>
static inline cudaError_t tarnMallocFromPoolAsync(T** ptr, size_t size, tarnPool_t pool,
                                                  cudaStream_t stream) {
  return ::tarnMallocFromPoolAsync((void**)(void*)ptr, size, pool, stream);
}
template <typename T>
static inline cudaError_t tarnCallocFromPoolAsync(T** ptr, size_t size, tarnPool_t pool,
                                                  cudaStream_t stream) {
  return ::tarnCallocFromPoolAsync((void**)(void*)ptr, size, pool, stream);
}
#endif

/* NOLINTEND */

#endif /* TARN_TARN_H_ */
