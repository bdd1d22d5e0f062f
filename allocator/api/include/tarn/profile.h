/* Tarn's C API for timing and statistics. Programs include tarn/tarn.h. */
#ifndef TARN_PROFILE_H_
#define TARN_PROFILE_H_

/* NOLINTBEGIN: the names and idioms here are C's and CUDA's. */

#include "tarn/common.h"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define tarnOpBegin tarnOpBegin_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Timing -------------------------------------------------------------------------------- */

typedef enum tarnTimingLevel {
  tarnTimingOff = 0,
  tarnTimingOps = 1 /* Allocations and frees on the host; zeroing and ops on the device. */
} tarnTimingLevel;

/* Changes the `timing` option, at any time. */
TARN_API cudaError_t tarnSetTiming(tarnTimingLevel level);

typedef struct tarnOp_st* tarnOp_t;

/* Times the work queued on `stream` between the two calls, without synchronising. The stream
 * outlives tarnOpEnd, which the same thread calls. While timing is off or the stream is capturing,
 * `op` is null and tarnOpEnd does nothing. The name is copied. */
TARN_API cudaError_t tarnOpBegin(tarnOp_t* op, const char* name, cudaStream_t stream);
TARN_API cudaError_t tarnOpEnd(tarnOp_t op);

/* ---- Statistics ---------------------------------------------------------------------------- */

/* These structures grow at their ends. The inline functions pass the size that the caller was
 * compiled with, and the library writes exactly that many bytes. Strings live until exit. */

/* reserved_bytes = allocated_bytes + pending_bytes + cached_bytes */
typedef struct tarnStats {
  uint64_t live_bytes;      /* In live blocks, as requested. */
  uint64_t peak_live_bytes; /* A lower bound if several streams allocate, unless `peak=exact`. */
  uint64_t allocated_bytes; /* In live blocks, each rounded up to 256 bytes. */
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
} tarnStats;

typedef struct tarnTiming {
  uint64_t calls;
  uint64_t total_ns;
  uint64_t min_ns;
  uint64_t max_ns;
} tarnTiming;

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
  tarnTiming alloc_time; /* On the host. */
  tarnTiming free_time;  /* On the host. */
  tarnTiming zero_time;  /* On the device. */
  tarnTiming op_time;    /* On the device. */
} tarnStreamStats;

/* The ops of one name on one stream. */
typedef struct tarnOpStats {
  uint64_t stream_id;
  const char* name;
  tarnTiming time;
} tarnOpStats;

TARN_API cudaError_t tarnPoolGetStatsSized(tarnPool_t pool, tarnStats* stats, size_t struct_size);
TARN_API cudaError_t tarnGetStreamStatsSized(tarnStreamStats* rows, size_t capacity, size_t* count,
                                             size_t struct_size);
TARN_API cudaError_t tarnGetOpStatsSized(tarnOpStats* rows, size_t capacity, size_t* count,
                                         size_t struct_size);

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

/* Lowers the pool's peaks, and its streams', to the present values. */
TARN_API cudaError_t tarnPoolResetPeaks(tarnPool_t pool);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* NOLINTEND */

#endif /* TARN_PROFILE_H_ */
