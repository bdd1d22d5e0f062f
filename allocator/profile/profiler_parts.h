// What the files of Profiler's methods share, and its users need not compile.
#ifndef TARN_ALLOCATOR_PROFILE_PROFILER_PARTS_H_
#define TARN_ALLOCATOR_PROFILE_PROFILER_PARTS_H_

#include <atomic>
#include <memory>
#include <string>

#include "allocator/profile/catalog.h"
#include "allocator/profile/clock.h"
#include "allocator/profile/history.h"
#include "allocator/profile/platform.h"
#include "allocator/profile/profiler.h"
#include "allocator/profile/recent_map.h"
#include "allocator/profile/span_timer.h"
#include "allocator/profile/threads.h"

namespace tarn {

struct Profiler::Parts {
  Parts(Driver& used_driver, const ProfileOptions& chosen);

  // Null unless events are kept now.
  History* history() const { return active_history.load(std::memory_order_acquire); }

  // Counts a call in its scopes, in the host times and in the history.
  void Record(BlockEvent::Kind kind, CallStart start, const BlockInfo& block, StreamId stream);

  Driver& driver;
  const ProfileOptions options;
  const TickScale first_ticks;
  Catalog catalog;
  Threads threads;
  std::unique_ptr<History> kept_history;  // Made once, since any thread may still be using it.
  std::atomic<History*> active_history{nullptr};
  const std::unique_ptr<Platform> platform;  // May be null.
  Platform* const nvtx;                      // The platform, with `nvtx=on`.
  SpanTimer timer;

  // The timer has these too, but under a lock that it holds over driver calls.
  Mutex names_mutex;
  RecentMap<StreamKey, std::string> names TARN_GUARDED_BY(names_mutex);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_PROFILER_PARTS_H_
