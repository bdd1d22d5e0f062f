// Device times, per stream and per op.
#ifndef TARN_ALLOCATOR_PROFILE_SPAN_TIMER_H_
#define TARN_ALLOCATOR_PROFILE_SPAN_TIMER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/profile/catalog.h"
#include "allocator/profile/context_timers.h"
#include "allocator/profile/host_times.h"
#include "allocator/profile/span.h"
#include "allocator/profile/stats.h"
#include "allocator/profile/stream_totals.h"

namespace tarn {

class History;

// Times come from pairs of pooled events, which later calls read once they have completed. They
// are recorded on the timed stream itself: any other may share a hardware queue with unrelated
// work. Nothing here waits for the program's work. Thread-safe.
class SpanTimer {
 public:
  // A phase that is not timed still gives its name to the ops in it.
  enum class Timed : uint8_t { kNo, kYes };

  SpanTimer(Driver& driver, Catalog& catalog, size_t streams_kept)
      : driver_(driver), catalog_(catalog), totals_(streams_kept) {}
  ~SpanTimer();
  SpanTimer(const SpanTimer&) = delete;
  SpanTimer& operator=(const SpanTimer&) = delete;

  // Spans that are read from now on go there too, unless it is null.
  void SetHistory(History* history) {
    const Guard guard(mutex_);
    history_ = history;
  }

  Result<std::unique_ptr<Span>> Begin(const StreamInCall& stream, OpDescriptor op, Timed timed);
  Status End(std::unique_ptr<Span> span);
  // Those on which the calling thread is timing an op or a phase, and that are not capturing.
  std::vector<StreamInCall> StreamsBeingTimed();

  void Name(StreamKey stream, std::string_view name);
  std::map<StreamKey, std::string> Names();
  void AddHostWait(StreamKey stream, Duration time);

  // Returns how many spans have ended on the host but not on the device.
  uint64_t ReadFinished();
  // The same, about once a second, so that a profile's file is never far behind.
  void CatchUpIfDue();
  void ForgetContext(uint64_t context_id);

  std::map<StreamKey, StreamStats> Streams();
  std::vector<OpStats> Ops();

 private:
  using Queue = std::deque<std::unique_ptr<Span>>;

  struct ContextState {
    ContextTimers timers;
    std::map<StreamId, Queue> ended;  // In the order of their ends. None is empty.
  };

  // An op or a phase that has begun and not ended.
  struct Open {
    StreamInCall stream;
    uint32_t thread = 0;
    std::string_view phase;  // Empty for an op.
    Timed timed{};
    std::shared_ptr<Duration> waited;
  };

  bool StillRuns(const StreamInCall& stream);
  std::string_view PhaseOf(StreamId stream, uint32_t thread) const TARN_REQUIRES(mutex_);
  Code Prepare(Span& span, OpDescriptor op, Timed timed) TARN_REQUIRES(mutex_);
  void Discard(const Span& span) TARN_REQUIRES(mutex_);
  // These read at most `most` spans of a stream.
  void Read(ContextState& context, size_t most) TARN_REQUIRES(mutex_);
  void Read(ContextTimers& timers, Queue& queue, size_t most) TARN_REQUIRES(mutex_);

  Driver& driver_;
  Catalog& catalog_;
  std::atomic<int64_t> next_catch_up_{0};
  Mutex mutex_;
  History* history_ TARN_GUARDED_BY(mutex_) = nullptr;
  std::map<uint64_t, ContextState> contexts_ TARN_GUARDED_BY(mutex_);
  std::vector<Open> open_ TARN_GUARDED_BY(mutex_);
  StreamTotals totals_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_SPAN_TIMER_H_
