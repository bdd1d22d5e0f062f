/* Tarn's C API for a framework, such as PyTorch, that reports figures of its own for its memory. A
 * "tensor" is a block from these calls. Tarn lists, counts and records tensors apart from the other
 * blocks of their pools, so that the framework's adapter has only to translate. A process has one
 * such framework. A device of -1 stands for pinned host memory. */
#ifndef TARN_TENSORS_H_
#define TARN_TENSORS_H_

/* NOLINTBEGIN: the names and idioms here are C's and CUDA's. */

#include "tarn/tarn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Call sites ---------------------------------------------------------------------------- */

/* A call stack that Tarn keeps until exit. Equal stacks are one site, and 0 has no frames. */
typedef uint32_t tarnSite;

/* `frames` are innermost first, and read as "train.py:14 in forward". */
TARN_API cudaError_t tarnSiteCreate(tarnSite* site, const char* const* frames, size_t count);
/* Calls `visit` with the text of each frame. */
TARN_API cudaError_t tarnSiteForEachFrame(tarnSite site, void (*visit)(const char*, void*),
                                          void* user_data);

/* `hook` gives the calling thread's site. It is called with no lock held, and may use the two calls
 * above. Every tensor on a device gets its site from it, except one of up to 1 MiB while those hold
 * under 1% of the tensors' bytes. While a history is kept it also serves as a frame hook, for any
 * block. With no history, it leaves one from tarnSetFrameHook in place. */
TARN_API cudaError_t tarnSetSiteHook(tarnSite (*hook)(void));

/* ---- Tensors ------------------------------------------------------------------------------- */

typedef struct tarnTensor {
  void* ptr;
  size_t size; /* On a device, the request rounded up to 512 bytes. */
  size_t requested;
  cudaStream_t stream; /* As in tarnBlock. */
  int device;
  int is_foreign; /* It is from tarnTensorAddForeign. */
  int is_paused;
  tarnSite site;
  void* note; /* The `data` of its note. */
} tarnTensor;

/* An object of the framework's, for Tarn to keep with a tensor or an event. `data` may be null.
 * Otherwise `release` is called once, even if the call fails. It must call neither Tarn nor CUDA.
 */
typedef struct tarnNote {
  void* data;
  void (*release)(void* data);
} tarnNote;

/* As tarnMallocFromPoolAsync, or for a pool of pinned memory tarnMallocFromPool. `pool` is not
 * null, and stream 0 is the legacy stream. The tensor and its event share `note`. */
TARN_API cudaError_t tarnTensorMalloc(void** ptr, size_t size, tarnPool_t pool, cudaStream_t stream,
                                      tarnNote note);
/* The same with no note, under the terms of tarnBlockTryMalloc. It calls only the site hook. */
TARN_API void* tarnTensorTryMalloc(size_t size, tarnPool_t pool, tarnKnownStream stream);

/* Counts a tensor that another allocator has placed, inside a block of Tarn's or elsewhere. It
 * reads `ptr`, `requested`, `stream`, `device` and `site`, and asks the hook if that is 0. Such a
 * tensor is paused with the pool whose memory it is in, and has no events. */
TARN_API cudaError_t tarnTensorAddForeign(const tarnTensor* tensor);

typedef enum tarnDropResult {
  tarnDropNone = 0, /* No tensor starts there. */
  tarnDropFreed = 1,
  tarnDropForeign = 2 /* It no longer counts, and the caller has it freed. */
} tarnDropResult;

/* The next two never wait for the device, need no current context, leave no message, and still
 * work after `main`. */

/* As dropping a tensor into PyTorch's own pool. It is tarnFreeToOwner, except that other streams
 * may also have the block once its stream has allocated again and finished the work before that.
 * Pinned memory waits only for the streams given to tarnRecordStream, and for the graphs that
 * captured those uses or its allocation. `note` is for the event. */
TARN_API tarnDropResult tarnTensorDrop(void* ptr, tarnNote note);
/* Returns whether a tensor starts at `ptr`, and then visits it as the next call does. Where a
 * foreign one starts a tensor of Tarn's, this and the drop mean the foreign one. */
TARN_API int tarnTensorAt(const void* ptr, void (*visit)(const tarnTensor*, void*),
                          void* user_data);

/* Calls `visit`, with no lock held, on a copy of each tensor that was live. Its note
 * lasts until `visit` returns. */
TARN_API cudaError_t tarnTensorForEach(void (*visit)(const tarnTensor*, void*), void* user_data);

/* Says which sites hold the device's tensors, in lines that each begin with a line break. The text
 * lasts until the thread's next such call. */
TARN_API cudaError_t tarnTensorExplain(const char** text, int device);

/* ---- Figures ------------------------------------------------------------------------------- */

typedef struct tarnCount {
  int64_t current;
  int64_t peak;
  int64_t added;
  int64_t removed;
} tarnCount;

typedef struct tarnTensorSums {
  tarnCount blocks;
  tarnCount bytes;
  tarnCount requested;
} tarnTensorSums;

/* The time in the driver. The least and the most are for one page. */
typedef struct tarnPageTimes {
  int64_t pages;
  int64_t total_ns;
  int64_t min_ns;
  int64_t max_ns;
} tarnPageTimes;

/* They are exact, over all streams and pools. A pause removes its tensors, and a resume adds them.
 */
typedef struct tarnTensorStats {
  tarnTensorSums all;
  tarnTensorSums small; /* Of up to 1 MiB. */
  tarnTensorSums large;
  tarnCount reserved; /* The bytes of the pools and segments that were added. */
  /* Those that small tensors occupy, and the rest. They follow each change and each reading. */
  tarnCount small_reserved;
  tarnCount large_reserved;
  tarnCount pages; /* Of the pools that were added. */
  tarnPageTimes creating;
  tarnPageTimes releasing;
  int64_t retries; /* The events of these two kinds. */
  int64_t failures;
} tarnTensorStats;

/* Counts all the pool's memory as reserved for tensors, from now on. */
TARN_API cudaError_t tarnTensorAddPool(tarnPool_t pool);
/* The same for memory that another allocator has taken from the device. A second call for one
 * address changes its size. */
TARN_API cudaError_t tarnTensorAddSegment(const void* ptr, size_t size, int device);
/* Returns whether one started at `ptr`, and gives what it was added with. It works after `main`. */
TARN_API int tarnTensorRemoveSegment(const void* ptr, size_t* size, int* device);

/* These three do not start Tarn. */
TARN_API cudaError_t tarnTensorGetStats(tarnTensorStats* stats, int device);
/* Lowers each peak to the current value, and clears the least and the most times. */
TARN_API cudaError_t tarnTensorResetPeaks(int device);
/* Clears the figures that only ever grow. */
TARN_API cudaError_t tarnTensorResetSums(int device);

/* ---- History ------------------------------------------------------------------------------- */

typedef enum tarnTensorEventKind {
  tarnTensorAllocated = 1,
  tarnTensorFreed = 2,
  tarnTensorRetried = 4,
  tarnTensorFailed = 8,
  tarnTensorAnnotated = 16
} tarnTensorEventKind;

typedef struct tarnTensorEvent {
  tarnTensorEventKind kind;
  int64_t unix_ns;
  tarnTensor tensor; /* With the event's note. */
} tarnTensorEvent;

/* Keeps each device's latest `most_events` of `kinds`, which is a sum of them. Pinned memory has
 * none. With `clear`, it forgets the earlier ones. */
TARN_API cudaError_t tarnTensorKeepHistory(unsigned kinds, size_t most_events, int clear);
/* For the last three kinds, which only the framework can tell. */
TARN_API cudaError_t tarnTensorRecord(tarnTensorEventKind kind, const tarnTensor* tensor,
                                      tarnNote note);
/* As tarnTensorForEach, by device and then oldest first. */
TARN_API cudaError_t tarnTensorForEachEvent(void (*visit)(const tarnTensorEvent*, void*),
                                            void* user_data);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* NOLINTEND */

#endif /* TARN_TENSORS_H_ */
