/* Tarn's C API for timing, scopes, profiles and statistics. Programs include tarn/tarn.h. */
#ifndef TARN_PROFILE_H_
#define TARN_PROFILE_H_

/* NOLINTBEGIN: the names and idioms here are C's and CUDA's. */

#include "tarn/common.h"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define tarnOpBegin tarnOpBegin_ptsz
#define tarnOpBeginDescSized tarnOpBeginDescSized_ptsz
#define tarnPhaseBegin tarnPhaseBegin_ptsz
#define tarnMemcpyAsync tarnMemcpyAsync_ptsz
#define tarnStreamWaitEvent tarnStreamWaitEvent_ptsz
#define tarnStreamSynchronize tarnStreamSynchronize_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Timing -------------------------------------------------------------------------------- */

/* Every level but the first also times waits. */
typedef enum tarnTimingLevel {
  tarnTimingOff = 0,
  tarnTimingOps = 1, /* Allocations and frees on the host, and all work on the device. */
  tarnTimingPhases = 2,
  tarnTimingCommunication = 3 /* And phases. */
} tarnTimingLevel;

/* Changes the `timing` option, at any time. */
TARN_API cudaError_t tarnSetTiming(tarnTimingLevel level);

typedef struct tarnOp_st* tarnOp_t;

/* Times the work queued on `stream` until tarnOpEnd, without synchronising. The stream outlives
 * tarnOpEnd, which the same thread calls. Ops may nest. When there is nothing to record, as while
 * timing is off or the stream is capturing, `op` is null and tarnOpEnd does nothing. Text is
 * copied. */
TARN_API cudaError_t tarnOpBegin(tarnOp_t* op, const char* name, cudaStream_t stream);
TARN_API cudaError_t tarnOpEnd(tarnOp_t op);

/* The same for a phase, such as "forward". It gives its name to the ops inside it. */
TARN_API cudaError_t tarnPhaseBegin(tarnOp_t* op, const char* name, cudaStream_t stream);

typedef enum tarnActivity {
  tarnActivityCompute = 0,
  tarnActivityCommunication = 1,
  tarnActivityZero = 2,
  tarnActivityCopyToDevice = 3,
  tarnActivityCopyToHost = 4,
  tarnActivityCopyOnDevice = 5,
  tarnActivityWait = 6, /* Left out of the time of the ops and phases around it. */
  tarnActivityPhase = 7
} tarnActivity;

typedef enum tarnPrecision {
  tarnPrecisionUnknown = 0,
  tarnPrecisionFp64 = 1,
  tarnPrecisionFp32 = 2,
  tarnPrecisionTf32 = 3,
  tarnPrecisionFp16 = 4,
  tarnPrecisionBf16 = 5,
  tarnPrecisionFp8 = 6,
  tarnPrecisionInt8 = 7 /* Signed or unsigned. */
} tarnPrecision;

/* Start from all zeros: only the name is needed. It grows at its end. */
typedef struct tarnOpDesc {
  const char* name; /* Such as "layer1.conv2". */
  const char* kind; /* Such as "convolution". By default, the name. */
  cudaStream_t stream;
  const char* phase; /* By default, the open phase of the stream, or else of the thread. */
  const char* shapes;
  const char* algorithm;
  tarnActivity activity;
  tarnPrecision storage_precision;
  tarnPrecision compute_precision;
  uint64_t flops;
  uint64_t bytes; /* Read and written. For a copy, its size. */
  /* For the transfer of a collective call, a number that is the same on all its ranks and differs
   * between calls. Reports match the ranks by it. */
  uint64_t collective;
} tarnOpDesc;

TARN_API cudaError_t tarnOpBeginDescSized(tarnOp_t* op, const tarnOpDesc* desc, size_t struct_size);

/* As tarnOpBegin, with all that the program knows of the op. */
static inline cudaError_t tarnOpBeginDesc(tarnOp_t* op, const tarnOpDesc* desc) {
  return tarnOpBeginDescSized(op, desc, sizeof(tarnOpDesc));
}

/* Ends an iteration of the program. */
TARN_API cudaError_t tarnStep(void);

/* These do what CUDA's functions of the same names do, and are timed. No op's or phase's time
 * includes the four waits. */
TARN_API cudaError_t tarnMemcpyAsync(void* dst, const void* src, size_t size,
                                     enum cudaMemcpyKind kind, cudaStream_t stream);
TARN_API cudaError_t tarnStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                         unsigned int flags);
TARN_API cudaError_t tarnStreamSynchronize(cudaStream_t stream);
TARN_API cudaError_t tarnEventSynchronize(cudaEvent_t event);
TARN_API cudaError_t tarnDeviceSynchronize(void);

/* ---- Tags and call stacks ------------------------------------------------------------------ */

typedef struct tarnScope_st* tarnScope_t;

/* Until it ends, a scope tags and counts what the calling thread allocates. Scopes nest, and their
 * tags join as "outer/inner". Any thread may read or end one. */
TARN_API cudaError_t tarnScopeBegin(tarnScope_t* scope, const char* tag);
TARN_API cudaError_t tarnScopeEnd(tarnScope_t scope);

/* `file` and `function` may be null, and need only last until the hook is next called. */
typedef struct tarnFrame {
  const char* file;
  const char* function;
  int line;
} tarnFrame;

/* Writes up to `capacity` frames of the calling thread, innermost first, and returns how many. */
typedef size_t (*tarnFrameHook)(tarnFrame* frames, size_t capacity, void* user_data);

/* Every allocation then calls `hook`, with no lock held, for a host language's call stack. Null
 * removes it, though a call on another thread may still be running. */
TARN_API cudaError_t tarnSetFrameHook(tarnFrameHook hook, void* user_data);

/* ---- Profiles ------------------------------------------------------------------------------ */

/* Sets `recording` to 1 if a history is kept, in memory or in a file, and otherwise to 0. */
TARN_API cudaError_t tarnIsRecording(int* recording);

/* Records a profile from now on, as the option `profile` would. It begins with the blocks that are
 * live. This fails, and changes nothing, if one is being written or the file cannot be. */
TARN_API cudaError_t tarnProfileStart(const char* file);

/* Completes the profile that is being written, with the work that has finished. */
TARN_API cudaError_t tarnProfileStop(void);

/* Brings the profile that is being written up to date with the work that has finished. */
TARN_API cudaError_t tarnProfileFlush(void);

/* Writes the events that the option `history` keeps in memory, as a profile. */
TARN_API cudaError_t tarnProfileSave(const char* file);

/* ---- Statistics ---------------------------------------------------------------------------- */

/* These structures grow at their ends. The inline functions pass the size that the caller was
 * compiled with, and the library writes exactly that many bytes. Strings live until exit. */

/* reserved_bytes + paused_bytes = allocated_bytes + pending_bytes + cached_bytes + graph_bytes */
typedef struct tarnStats {
  uint64_t live_bytes;      /* In live blocks, as requested. */
  uint64_t peak_live_bytes; /* A lower bound if several streams allocate, unless `peak=exact`. */
  uint64_t allocated_bytes; /* In live blocks, each rounded up to 512 bytes. */
  uint64_t pending_bytes;   /* Freed, but waiting for work on other streams. */
  uint64_t cached_bytes;    /* Free for the stream that freed it; for others after its work. */
  uint64_t reserved_bytes;  /* Taken from the device. */
  uint64_t peak_reserved_bytes;
  uint64_t limit_bytes; /* UINT64_MAX if there is no limit. */
  uint64_t zeroed_bytes;
  uint64_t allocations;
  uint64_t frees;
  uint64_t cache_hits; /* Allocations served from the stream's own free blocks. */
  uint64_t failed_allocations;
  uint64_t fences;
  uint64_t pages_created;
  uint64_t pages_moved;
  uint64_t pages_released;
  uint64_t driver_ns; /* Spent creating, mapping and releasing pages. */
  uint64_t waits;     /* Times that an allocation or a trim waited for the device. */
  uint64_t wait_ns;
  uint64_t graph_bytes;  /* Freed, but kept for graphs that still exist. */
  uint64_t paused_bytes; /* What a resume takes from the device. While paused, none is reserved. */
  uint64_t host_copy_bytes;   /* Of a paused pool's blocks, kept on the host. */
  uint64_t host_buffer_bytes; /* Pinned for that copy, and kept for the next pause. */
  /* Blocks that the option `overflow` has put on the host are counted here, and not above. */
  uint64_t overflow_bytes; /* In live blocks, as requested. */
  uint64_t peak_overflow_bytes;
  uint64_t overflow_reserved_bytes; /* Taken from the host. */
  uint64_t overflow_limit_bytes;    /* The option's value. */
  uint64_t overflow_allocations;
  uint64_t overflow_ns; /* During which any block was on the host. */
} tarnStats;

typedef struct tarnTiming {
  uint64_t calls;
  uint64_t total_ns;
  uint64_t min_ns;
  uint64_t max_ns;
} tarnTiming;

typedef struct tarnPercentiles {
  uint64_t p50_ns;
  uint64_t p90_ns;
  uint64_t p99_ns;
} tarnPercentiles;

/* The stream_id of the calls that name no stream, such as tarnMalloc. */
#define TARN_NO_STREAM UINT64_MAX

/* One stream, over all pools. Device times cover the work that has finished. */
typedef struct tarnStreamStats {
  uint64_t stream_id; /* As from cudaStreamGetId. */
  const char* name;   /* Empty unless set. */
  int64_t device;
  uint64_t live_bytes;
  uint64_t peak_live_bytes;
  uint64_t zeroed_bytes;
  uint64_t allocations;
  uint64_t frees;
  uint64_t cache_hits;
  uint64_t fences;
  tarnTiming alloc_time;       /* On the host. */
  tarnTiming free_time;        /* On the host. */
  tarnTiming zero_time;        /* On the device. */
  tarnTiming op_time;          /* On the device, of the ops that no other encloses. */
  tarnTiming copy_time;        /* On the device. */
  tarnTiming stream_wait_time; /* On the device. */
  tarnTiming host_wait_time;
  tarnPercentiles alloc_percentiles;
  tarnPercentiles free_percentiles;
  uint64_t copied_bytes;  /* In copy_time. */
  uint64_t pending_bytes; /* Freed anywhere, and waiting for this stream's work. */
  uint64_t cached_bytes;
  uint64_t pages_created; /* These six are as in tarnStats, for what this stream's calls caused. */
  uint64_t pages_moved;
  uint64_t pages_released;
  uint64_t driver_ns;
  uint64_t waits;
  uint64_t wait_ns;
} tarnStreamStats;

/* The ops, copies or phases of one name on one stream. */
typedef struct tarnOpStats {
  uint64_t stream_id;
  const char* name;
  tarnTiming time;
  tarnActivity activity;
  uint64_t flops; /* These two are sums. */
  uint64_t bytes;
} tarnOpStats;

/* Device memory that was allocated in a scope or in those inside it, as requested. */
typedef struct tarnScopeStats {
  uint64_t live_bytes;
  uint64_t peak_live_bytes;
  uint64_t total_bytes;
  uint64_t allocations;
} tarnScopeStats;

/* The most that a device's pools were seen to hold in one stretch of time. They are looked at twice
 * a second, unless `publish=off`. The stretches lengthen, so that a device has at most 1,024. */
typedef struct tarnMemorySample {
  uint64_t time_ns; /* Its start, since the first call to Tarn. */
  int64_t device;
  uint64_t live_bytes;
  uint64_t reserved_bytes;
} tarnMemorySample;

TARN_API cudaError_t tarnPoolGetStatsSized(tarnPool_t pool, tarnStats* stats, size_t struct_size);
TARN_API cudaError_t tarnGetStreamStatsSized(tarnStreamStats* rows, size_t capacity, size_t* count,
                                             size_t struct_size);
TARN_API cudaError_t tarnGetOpStatsSized(tarnOpStats* rows, size_t capacity, size_t* count,
                                         size_t struct_size);
TARN_API cudaError_t tarnGetMemorySamplesSized(tarnMemorySample* rows, size_t capacity,
                                               size_t* count, size_t struct_size);
TARN_API cudaError_t tarnScopeGetStatsSized(tarnScope_t scope, tarnScopeStats* stats,
                                            size_t struct_size);

static inline cudaError_t tarnScopeGetStats(tarnScope_t scope, tarnScopeStats* stats) {
  return tarnScopeGetStatsSized(scope, stats, sizeof(tarnScopeStats));
}

static inline cudaError_t tarnPoolGetStats(tarnPool_t pool, tarnStats* stats) {
  return tarnPoolGetStatsSized(pool, stats, sizeof(tarnStats));
}

/* Of the current device's default pool. */
static inline cudaError_t tarnGetStats(tarnStats* stats) { return tarnPoolGetStats(NULL, stats); }

/* These write up to `capacity` rows, and set `count` to the number that exist. */
static inline cudaError_t tarnGetStreamStats(tarnStreamStats* rows, size_t capacity,
                                             size_t* count) {
  return tarnGetStreamStatsSized(rows, capacity, count, sizeof(tarnStreamStats));
}
static inline cudaError_t tarnGetOpStats(tarnOpStats* rows, size_t capacity, size_t* count) {
  return tarnGetOpStatsSized(rows, capacity, count, sizeof(tarnOpStats));
}
static inline cudaError_t tarnGetMemorySamples(tarnMemorySample* rows, size_t capacity,
                                               size_t* count) {
  return tarnGetMemorySamplesSized(rows, capacity, count, sizeof(tarnMemorySample));
}

/* Lowers the pool's peaks, and its streams', to the present values. */
TARN_API cudaError_t tarnPoolResetPeaks(tarnPool_t pool);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* NOLINTEND */

#endif /* TARN_PROFILE_H_ */
