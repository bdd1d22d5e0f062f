// What the files of Profiler's methods share, and its users need not compile.
#ifndef TARN_ALLOCATOR_PROFILE_PROFILER_PARTS_H_
#define TARN_ALLOCATOR_PROFILE_PROFILER_PARTS_H_

#include <memory>

#include "allocator/profile/catalog.h"
#include "allocator/profile/clock.h"
#include "allocator/profile/history.h"
#include "allocator/profile/platform.h"
#include "allocator/profile/profiler.h"
#include "allocator/profile/span_timer.h"
#include "allocator/profile/threads.h"

namespace tarn {

struct Profiler::Parts {
  Parts(Driver& used_driver, const ProfileOptions& chosen);

  // Counts a call in its scopes, in the host times and in the history.
  void Record(BlockEvent::Kind kind, CallStart start, const BlockInfo& block, StreamId stream);

  Driver& driver;
  const ProfileOptions options;
  const TickScale first_ticks;
  Catalog catalog;
  Threads threads;
  const std::unique_ptr<History> history;    // Null unless events are kept.
  const std::unique_ptr<Platform> platform;  // May be null.
  Platform* const nvtx;                      // The platform, with `nvtx=on`.
  SpanTimer timer;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_PROFILER_PARTS_H_
