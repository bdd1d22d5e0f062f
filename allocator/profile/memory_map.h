// Where a device's memory is, at the moment that a request fails.
#ifndef TARN_ALLOCATOR_PROFILE_MEMORY_MAP_H_
#define TARN_ALLOCATOR_PROFILE_MEMORY_MAP_H_

#include <cstdint>
#include <string>
#include <vector>

#include "allocator/base/label.h"
#include "allocator/base/units.h"

namespace tarn {

// Never reused within a process.
enum class PoolId : uint32_t {};

// Stands for the host where a device is expected: the place of pinned memory.
inline constexpr DeviceId kHost{63};

// "device 0", or "the host".
inline std::string PlaceText(DeviceId device) {
  return device == kHost ? "the host" : "device " + std::to_string(static_cast<int>(device));
}

// Stands for every stream that is capturing a graph.
inline constexpr StreamId kGraphs{UINT64_MAX - 1};

struct LiveGroup {
  Label label{};
  StreamId stream = kNoStream;
  uint64_t blocks = 0;
  Bytes size;  // As requested.
};

// Freed bytes that work on `stream`, or for kNoStream on the whole device, may still use.
struct PendingGroup {
  StreamId stream = kNoStream;
  Bytes size;
};

// reserved = the live groups, rounded up + pending + graphs + idle. A paused pool has none of
// those.
struct PoolMap {
  PoolId id{};
  std::string name;
  Bytes reserved;
  Bytes limit;  // Bytes::Max() if there is none.
  std::vector<LiveGroup> live;
  std::vector<PendingGroup> pending;
  Bytes graphs;  // Freed, but kept for graphs that still exist.
  Bytes idle;    // Free for the requester, in pieces that do not make the block.
  Bytes largest_idle;
  Bytes paused;
  Bytes host_copy;
};

// Of a pool on a device.
struct OverflowMap {
  Bytes limit;      // Its option.
  Bytes reserved;   // By all pools.
  Bytes host_room;  // What the host could still give.
};

struct MemoryMap {
  Bytes capacity;
  Bytes device_free;
  std::vector<PoolMap> pools;  // All of the device's, the requester's first.
  OverflowMap overflow;
};

struct FailedRequest {
  Bytes size;
  StreamId stream = kNoStream;
  DeviceId device{};
  Bytes usable_idle;                 // The pool's idle bytes that could have gone into the block.
  Bytes headroom;                    // The pool's option.
  bool stopped_by_limit = false;     // The pool's limit left less room than the device did.
  bool can_move = false;             // False with `moves=off` or a backing other than mapped pages.
  bool timed_out = false;            // Waiting longer might have helped.
  bool capture_in_progress = false;  // So Tarn could not fence the device to recover memory.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_MEMORY_MAP_H_
