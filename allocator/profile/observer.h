// What the pools tell of their work.
#ifndef TARN_ALLOCATOR_PROFILE_OBSERVER_H_
#define TARN_ALLOCATOR_PROFILE_OBSERVER_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "allocator/base/label.h"
#include "allocator/base/units.h"
#include "allocator/profile/memory_map.h"

namespace tarn {

struct BlockInfo {
  Address start;
  Bytes size;  // As requested.
  Label label{};
  PoolId pool{};
  DeviceId device{};
  StreamId owner = kNoStream;  // The stream that allocated it.
};

// Made by the observer when a call starts, and handed back to it when the call has succeeded.
struct CallStart {
  uint64_t time = 0;  // In ticks, if the call is timed or is a free.
  Label label{};      // For the new block.
  bool timed = false;
};

struct PoolEvent {
  enum class Kind : uint8_t { kPagesCreated, kPagesMoved, kPagesReleased, kWaited };

  Kind kind{};
  PoolId pool{};
  DeviceId device{};
  StreamId stream = kNoStream;  // Whose call it was.
  uint64_t pages = 0;
  Bytes reserved;                   // By the pool, afterwards.
  std::chrono::nanoseconds time{};  // In the driver or the wait, which has just ended.
  Bytes limit = Bytes::Max();       // The pool's.
};

struct PauseEvent {
  PoolId pool{};
  bool is_resume = false;
  Bytes size;
  Bytes copied;
  Bytes host_buffers;
  std::chrono::nanoseconds time{};  // It has just ended.
};

// Called from any thread. OnPoolEvent, OnPause, OnPoolCreated and the calls about a lost context
// and its blocks may come under a lock, so they must not call the allocator.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // While this is false, allocations and frees are not reported and new blocks get no label.
  bool watching() const { return watching_.load(std::memory_order_relaxed); }

  virtual CallStart StartAllocate() = 0;
  virtual CallStart StartFree() = 0;
  virtual void OnAllocate(CallStart start, const BlockInfo& block) = 0;
  // By now another thread may have reported a new block at the same address.
  virtual void OnFree(CallStart start, const BlockInfo& block, StreamId stream) = 0;

  // These are called whether or not the observer is watching.

  virtual void OnPoolCreated(PoolId pool, DeviceId device, std::string_view name) = 0;
  virtual void OnPoolEvent(const PoolEvent& event) = 0;
  virtual void OnPause(const PauseEvent& event) = 0;
  // Returns the explanation for the user.
  virtual std::string OnOutOfMemory(const FailedRequest& request, const MemoryMap& map) = 0;
  // A device reset or cuCtxDestroy has ended the context's streams and events.
  virtual void OnContextLost(uint64_t context_id) = 0;

  // The names of the scopes that a block was allocated in, as "outer/inner", or empty.
  virtual std::string TagOf(Label label) = 0;

 protected:
  void SetWatching(bool watching) { watching_.store(watching, std::memory_order_relaxed); }

 private:
  std::atomic<bool> watching_{false};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_OBSERVER_H_
