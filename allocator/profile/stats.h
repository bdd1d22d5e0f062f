// What the allocator counts and times.
#ifndef TARN_ALLOCATOR_PROFILE_STATS_H_
#define TARN_ALLOCATOR_PROFILE_STATS_H_

#include <chrono>
#include <cstdint>
#include <string>

#include "allocator/base/units.h"
#include "allocator/profile/format/records.h"

namespace tarn {

// The traffic between a pool and the driver, and the waits for the device.
struct PageCounters {
  uint64_t created = 0;
  uint64_t moved = 0;  // Moves that needed a new mapping.
  uint64_t released = 0;
  std::chrono::nanoseconds driver_time{};
  uint64_t waits = 0;
  std::chrono::nanoseconds wait_time{};

  PageCounters& operator+=(const PageCounters& other);
};

// The calls made on one stream. A block counts as live on the stream that allocated it, and its
// free counts on the stream that freed it.
struct StreamCounters {
  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t misses = 0;  // Allocations that the stream's own free blocks could not serve.
  uint64_t fences = 0;
  Bytes live;  // As requested.
  Bytes peak_live;
  Bytes zeroed;
  PageCounters pages;  // What this stream's calls caused.

  // The sum's peak is the larger of the two, a lower bound.
  StreamCounters& operator+=(const StreamCounters& other);
};

// What a pool has served from the host, for lack of room. None of it is in the pool's other
// figures.
struct OverflowStats {
  Bytes live;  // As requested.
  Bytes peak_live;
  Bytes reserved;
  Bytes peak_reserved;
  Bytes limit;
  uint64_t allocations = 0;
  std::chrono::nanoseconds time{};  // With any block on the host.
};

// reserved + paused = allocated + pending + cached + graphs, whenever no call is in progress.
struct PoolStats {
  Bytes reserved;   // Taken from the device.
  Bytes allocated;  // In live blocks, each rounded up to 512 bytes.
  Bytes pending;    // Freed, but waiting for work on other streams.
  Bytes cached;     // Free for the stream that freed it, and for others once its work has finished.
  Bytes graphs;     // Freed, but kept for graphs that still exist.
  Bytes peak_reserved;
  Bytes limit;
  // Of all streams together. peak_live is exact with one stream or with `peak=exact`, and
  // otherwise a lower bound.
  StreamCounters calls;
  uint64_t failed_allocations = 0;
  Bytes paused;        // What a resume takes from the device.
  Bytes host_copy;     // Of a paused pool's blocks.
  Bytes host_buffers;  // Pinned for that, and kept for the next pause.
  OverflowStats overflow;
};

struct Timing {
  uint64_t calls = 0;
  std::chrono::nanoseconds total{};
  std::chrono::nanoseconds min{};
  std::chrono::nanoseconds max{};

  void Add(std::chrono::nanoseconds time) { *this += Timing{1, time, time, time}; }
  Timing& operator+=(const Timing& other);
};

struct Percentiles {
  std::chrono::nanoseconds p50{};
  std::chrono::nanoseconds p90{};
  std::chrono::nanoseconds p99{};
};

// Filled only while timing is on.
struct StreamTimes {
  // On the host.
  Timing allocate;
  Timing free;
  Percentiles allocate_percentiles;
  Percentiles free_percentiles;
  Timing host_waits;

  // On the device. Only `waits` includes any wait.
  Timing zero;
  Timing ops;  // Those that no other op encloses.
  Timing copies;
  Timing waits;
  Bytes copied;
};

// One stream, over all pools. A device's row for kNoStream has the calls that name no stream,
// and the counters and times of idle streams that have been forgotten.
struct StreamStats {
  StreamId id = kNoStream;
  DeviceId device{};
  std::string name;
  StreamCounters counters;
  Bytes cached;   // In its free blocks.
  Bytes pending;  // Freed anywhere, and waiting for its work.
  StreamTimes times;
};

// The ops of one name on one stream.
struct OpStats {
  StreamId stream = kNoStream;
  std::string name;
  profile::Activity activity{};
  Timing time;
  uint64_t flops = 0;
  Bytes bytes;
};

// Device memory that was allocated in a scope, as requested.
struct ScopeStats {
  Bytes live;
  Bytes peak_live;
  Bytes allocated;
  uint64_t allocations = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_STATS_H_
