// The thread that writes a process's counters for `tarn top`.
#ifndef TARN_ALLOCATOR_LIVE_PUBLISHER_H_
#define TARN_ALLOCATOR_LIVE_PUBLISHER_H_

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "allocator/live/files/counters.h"
#include "allocator/live/files/folder.h"
#include "allocator/live/trend.h"
#include "allocator/pool/allocator.h"
#include "allocator/profile/ticker.h"

namespace tarn::live {

// It runs in every program unasked. So it reads only as census.h allows, and it is silent about
// any failure, and tries again next time. Thread-safe.
class Publisher {
 public:
  Publisher(Allocator& allocator, std::string folder,
            std::chrono::milliseconds period = kPublishPeriod);
  ~Publisher();
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;

  // Publishes no more, and removes the file.
  void Stop(std::chrono::milliseconds patience);

  // Each device's, in the order of time.
  std::vector<MemorySample> Samples();

 private:
  using Clock = std::chrono::steady_clock;

  void Publish();
  void Count();

  Allocator& allocator_;
  const std::string folder_;
  const Clock::time_point start_ = Clock::now();

  // Only the thread uses these.
  Counters counters_;
  Clock::time_point counted_at_ = start_;
  Clock::time_point rests_until_;
  bool has_swept_ = false;

  Mutex mutex_;
  std::optional<Owner> owner_ TARN_GUARDED_BY(mutex_);
  std::map<int64_t, Trend> trends_ TARN_GUARDED_BY(mutex_);

  std::optional<Ticker> ticker_;
};

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_PUBLISHER_H_
