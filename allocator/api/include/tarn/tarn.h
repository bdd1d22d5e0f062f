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
#define tarnRecordStream tarnRecordStream_ptsz
#define tarnStreamSetName tarnStreamSetName_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Allocation ---------------------------------------------------------------------------- */

/* As cudaMallocAsync: the block is usable in stream order, on the stream's device, and is aligned
 * to 256 bytes. A size of 0 and any failure give a null pointer. */
TARN_API cudaError_t tarnMallocAsync(void** ptr, size_t size, cudaStream_t stream);

/* The same, and queues a memset to zero on the stream. */
TARN_API cudaError_t tarnCallocAsync(void** ptr, size_t size, cudaStream_t stream);

/* As cudaFreeAsync: every use of the block is ordered before this point of the stream, or is on a
 * stream given to tarnRecordStream. A pointer from CUDA's own allocators goes back to the driver.
 */
TARN_API cudaError_t tarnFreeAsync(void* ptr, cudaStream_t stream);

/* Declares that `stream` uses the block that holds `ptr`, before or after this call. The block's
 * free then covers all that the stream has queued by the time of the free, so the stream must
 * outlive the free. */
TARN_API cudaError_t tarnRecordStream(void* ptr, cudaStream_t stream);

/* As cudaMalloc: the block is on the current device, and is usable on any stream at once. */
TARN_API cudaError_t tarnMalloc(void** ptr, size_t size);

/* As cudaFree: waits for the device, or with `free=defer` queues a fence behind all its work.
 * A pointer from CUDA's own allocators goes back to the driver. */
TARN_API cudaError_t tarnFree(void* ptr);

/* Returns free pages to the driver until each pool, on every device, holds at most
 * `bytes_to_keep` or has only pages with live blocks. Waits for work that still uses freed blocks,
 * for at most the `timeout` option. */
TARN_API cudaError_t tarnTrimTo(size_t bytes_to_keep);

/* Explains the calling thread's latest failure, or is empty. Valid until its next failure. */
TARN_API const char* tarnGetLastErrorMessage(void);

/* ---- Options and pools --------------------------------------------------------------------- */

/* Sets options in the form of TARN_OPTIONS, which overrides them key by key. Once any call has
 * used the device, it fails with cudaErrorNotPermitted. */
TARN_API cudaError_t tarnConfigure(const char* options);

TARN_API cudaError_t tarnGetDefaultPool(tarnPool_t* pool, int device);

/* The pool has the process's options, and then `options`, which may be null. */
TARN_API cudaError_t tarnPoolCreate(tarnPool_t* pool, int device, const char* options);

/* Waits for the device. Fails, and changes nothing, if the pool has live blocks or is a default. */
TARN_API cudaError_t tarnPoolDestroy(tarnPool_t pool);

TARN_API cudaError_t tarnMallocFromPoolAsync(void** ptr, size_t size, tarnPool_t pool,
                                             cudaStream_t stream);
TARN_API cudaError_t tarnCallocFromPoolAsync(void** ptr, size_t size, tarnPool_t pool,
                                             cudaStream_t stream);
TARN_API cudaError_t tarnMallocFromPool(void** ptr, size_t size, tarnPool_t pool);
TARN_API cudaError_t tarnPoolTrimTo(tarnPool_t pool, size_t bytes_to_keep);

/* ---- Streams ------------------------------------------------------------------------------- */

/* As cudaStreamCreateWithPriority, on the current device. Tarn works with any stream; this pair
 * serves programs that link no CUDA runtime. */
TARN_API cudaError_t tarnStreamCreate(cudaStream_t* stream, unsigned int flags, int priority);

/* As cudaStreamDestroy, for any stream. It first fences the blocks freed on the stream, so that
 * other streams get them as soon as its work ends. */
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
