// What the profiler keeps for each thread, so that threads do not contend.
#ifndef TARN_ALLOCATOR_PROFILE_THREADS_H_
#define TARN_ALLOCATOR_PROFILE_THREADS_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "allocator/base/locks.h"
#include "allocator/base/stable_list.h"
#include "allocator/profile/call_stacks.h"
#include "allocator/profile/event_ring.h"
#include "allocator/profile/host_times.h"
#include "allocator/profile/scope_stack.h"

namespace tarn {

// The system's number for the calling thread.
uint32_t ThisThreadId();

// When its thread ends it passes to the next new one, with its times and events.
struct alignas(64) ThreadProfile {
  ThreadProfile(uint32_t number, Bytes history, size_t streams_kept)
      : index(number), scopes(number), times(streams_kept) {
    if (history) events.emplace(history);
  }

  const uint32_t index;  // From 1.
  uint32_t id = 0;
  std::atomic<bool> vacant{false};
  std::optional<EventRing> events;
  std::atomic<uint64_t> events_written{0};  // To the file.
  ScopeStack scopes;
  HostTimes times;
  CallStacks stacks;
};

// Thread-safe.
class Threads {
 public:
  explicit Threads(size_t streams_kept);
  ~Threads() { pthread_key_delete(key_); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

  ThreadProfile& Mine() {
    void* const mine = pthread_getspecific(key_);
    return mine != nullptr ? *static_cast<ThreadProfile*>(mine) : Join();
  }
  // Gives every thread, present or future, a ring for its events, unless they have one.
  void KeepEvents(Bytes history);
  ThreadProfile* Find(uint32_t index) const;
  const StableList<ThreadProfile>& all() const { return all_; }

 private:
  ThreadProfile& Join();

  const size_t streams_kept_;
  // Unlike a thread_local object, it serves each of several profilers, and works after `main`.
  pthread_key_t key_{};
  Mutex mutex_;
  Bytes history_ TARN_GUARDED_BY(mutex_);
  uint32_t count_ TARN_GUARDED_BY(mutex_) = 0;
  StableList<ThreadProfile> all_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_THREADS_H_
