// How long one thread's allocations and frees took.
#ifndef TARN_ALLOCATOR_PROFILE_HOST_TIMES_H_
#define TARN_ALLOCATOR_PROFILE_HOST_TIMES_H_

#include <map>
#include <utility>

#include "allocator/base/locks.h"
#include "allocator/profile/histogram.h"

namespace tarn {

using StreamKey = std::pair<DeviceId, StreamId>;

// Its lock is contended only while the statistics are read.
class HostTimes {
 public:
  // In ticks.
  struct Calls {
    Histogram allocate;
    Histogram free;
  };

  void Add(StreamKey stream, Histogram Calls::* call, uint64_t ticks) {
    const Guard guard(lock_);
    (streams_[stream].*call).Add(ticks);
  }

  void AddTo(std::map<StreamKey, Calls>& sums) {
    const Guard guard(lock_);
    for (const auto& [stream, calls] : streams_) {
      sums[stream].allocate += calls.allocate;
      sums[stream].free += calls.free;
    }
  }

 private:
  SpinLock lock_;
  std::map<StreamKey, Calls> streams_ TARN_GUARDED_BY(lock_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_HOST_TIMES_H_
