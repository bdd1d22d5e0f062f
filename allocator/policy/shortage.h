// Decides what a request does next when its pool has no room for it.
#ifndef TARN_ALLOCATOR_POLICY_SHORTAGE_H_
#define TARN_ALLOCATOR_POLICY_SHORTAGE_H_

#include <chrono>
#include <cstdint>
#include <optional>

#include "allocator/policy/request.h"

namespace tarn {

// Free bytes that a requester cannot have yet.
struct Backlog {
  Bytes fenced;    // These come free by themselves.
  Bytes unfenced;  // These need their stream's next call, or a context-wide fence.
  Bytes graphs;    // These come free when a graph is destroyed.

  Bytes in_flight() const { return fenced + unfenced; }
  Backlog& operator+=(const Backlog& other) {
    fenced += other.fenced;
    unfenced += other.unfenced;
    graphs += other.graphs;
    return *this;
  }
};

// Why a pool could not serve a request.
struct Shortage {
  Bytes room;  // For growth.
  bool is_at_limit = false;
  Bytes own;         // Free for the requester, but in pieces that do not make the block.
  Bytes usable_own;  // What those would have added to the growth.
  Backlog backlog;
};

// What came of asking the device's pools, perhaps the requester's too, to release idle pages.
struct Releases {
  Bytes released;
  Backlog backlog;
  Bytes stuck;           // Free in other pools, but in pages that also hold live or pending bytes.
  Bytes free_elsewhere;  // All that other pools had free. The rest may count a byte twice.
  // The driver rounds small allocations up, so freeing them gives back more than is counted.
  bool may_bring_more = false;
};

struct ShortageFacts {
  using Duration = std::chrono::nanoseconds;

  Backlog backlog() const { return Backlog(shortage.backlog) += releases.backlog; }
  // Whether some of that can come only after a context-wide fence.
  bool needs_fence() const { return backlog().unfenced || (backlog().graphs && !first_idle); }

  Shortage shortage;
  Releases releases;
  Duration waited{};
  Duration timeout = Duration::max();
  std::optional<Duration> first_idle;  // How long it had waited when such a fence first completed.
  bool is_fencing = false;
  bool can_fence = true;
  bool in_capture = false;
  // The pool has overflowed lately, so many requests may follow, and none is about to fail.
  bool is_overflowing = false;
  int rounds = 0;  // How often the device has caught up with every fence.
};

struct ShortagePlan {
  enum class Step : uint8_t { kWait, kTryAnyClass, kTimeOut, kFail };

  Step step = Step::kFail;
  // For a wait.
  Bytes coming;
  bool fences_contexts = false;
  bool stops_reuse = false;  // By other streams, of their own free blocks.
};

ShortagePlan PlanShortage(const Request& request, const ShortageFacts& facts);

// What a stream that lacks memory waits for on the device, in a pool where streams do.
enum class DeviceWait : uint8_t { kNothing, kOldestFences, kEveryStream };

inline DeviceWait PlanDeviceWait(Bytes span, const Shortage& shortage) {
  const Bytes lacking = Excess(span, shortage.room + shortage.own);
  if (shortage.backlog.fenced && shortage.backlog.fenced >= lacking)
    return DeviceWait::kOldestFences;
  const Bytes in_flight = shortage.backlog.in_flight();
  return in_flight && in_flight >= lacking ? DeviceWait::kEveryStream : DeviceWait::kNothing;
}

struct TakeAllFacts {
  Bytes need;  // What would bring the stream back to its peak.
  Bytes own;   // Free, or settled.
  Bytes others;
  Bytes room;
};

// Whether a stream that takes all leaves another its `free` bytes.
inline bool IsSpared(Bytes free, Bytes reserved) {
  return free < reserved / kTuning.spared_stream_divisor;
}

// Whether such a stream waits for every other as soon as it misses, and takes all their free bytes.
inline bool TakesAll(const TakeAllFacts& facts) {
  return facts.others > facts.own && facts.need > facts.own + facts.room &&
         facts.need * kTuning.takes_all_divisor > facts.own + facts.others + facts.room;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_SHORTAGE_H_
