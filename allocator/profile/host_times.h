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

  // Calls are kept by their block's device, which for pinned or a peer's memory is not the
  // stream's.
  void AddTo(std::map<StreamKey, Calls>& sums, const std::map<StreamId, DeviceId>& device_of) {
    const Guard guard(lock_);
    for (const auto& [key, calls] : streams_) {
      const auto known = device_of.find(key.second);
      Calls& sum = sums[known != device_of.end() ? StreamKey(known->second, key.second) : key];
      sum.allocate += calls.allocate;
      sum.free += calls.free;
    }
  }

 private:
  SpinLock lock_;
  std::map<StreamKey, Calls> streams_ TARN_GUARDED_BY(lock_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_HOST_TIMES_H_
