// Host and device times, per stream.
#ifndef TARN_ALLOCATOR_PROFILE_PROFILER_H_
#define TARN_ALLOCATOR_PROFILE_PROFILER_H_

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/driver/driver.h"
#include "allocator/profile/stats.h"

namespace tarn {

// A stream, during a call that was given its handle.
struct StreamInCall {
  StreamId id = kNoStream;
  StreamHandle handle{};
  Context context;
};

// Device times come from pairs of pooled events, which are read once they have completed. Nothing
// here waits for the device. Thread-safe.
class Profiler {
 public:
  enum class Work : uint8_t { kOp, kZero };

  // Device work that is being timed.
  struct Span {
    StreamInCall stream;
    Work work = Work::kOp;
    std::string name;
    EventHandle start{};
    EventHandle end{};
  };

  explicit Profiler(Driver& driver) : driver_(driver) {}
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  void Name(const StreamInCall& stream, std::string_view name);
  void AddHostTime(const StreamInCall& stream, Timing StreamTimes::* call, Duration time);

  // Times what is queued on the stream between the two calls.
  Result<std::unique_ptr<Span>> Begin(const StreamInCall& stream, Work work, std::string_view name);
  Status End(std::unique_ptr<Span> span);

  // The names and times of the streams that have any. The counters are zero.
  std::vector<StreamStats> Streams();
  std::vector<OpStats> Ops();

 private:
  struct Track {
    StreamStats stats;
    std::map<std::string, Timing, std::less<>> ops;
    std::deque<std::unique_ptr<Span>> queued;
  };

  Track& TrackOf(const StreamInCall& stream) TARN_REQUIRES(mutex_);
  void ReadFinished(Track& track) TARN_REQUIRES(mutex_);
  void Recycle(const Span& span) TARN_REQUIRES(mutex_);
  Status TakeEvents(Span& span);

  Driver& driver_;
  Mutex mutex_;
  std::map<std::pair<DeviceId, StreamId>, Track> tracks_ TARN_GUARDED_BY(mutex_);
  std::map<uint64_t, std::vector<EventHandle>> spare_by_context_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_PROFILER_H_
