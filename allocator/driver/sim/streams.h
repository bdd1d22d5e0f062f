// Contexts, their streams, and the order that CUDA implies between streams.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_STREAMS_H_
#define TARN_ALLOCATOR_DRIVER_SIM_STREAMS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/driver/sim/frontier.h"
#include "allocator/driver/sim/timeline.h"
#include "allocator/driver/sim/violations.h"

namespace tarn::sim {

enum class Capture : uint8_t { kNone, kActive, kInvalidated };

struct Stream {
  StreamId id{};
  Context context;
  StreamKind kind = StreamKind::kBlocking;
  Capture capture = Capture::kNone;
  Frontier tail;
};

// "Current" means of the calling thread. Not thread-safe.
class Streams {
 public:
  Streams(int devices, const Timeline& timeline, Violations& violations);

  Context Primary(DeviceId device) const;  // Requires that the device exists.
  Context CreateContext(DeviceId device);
  Code Check(const Context& context);
  Context Current() { return ThisThread().current; }
  void SetCurrent(const Context& context) { ThisThread().current = context; }

  // Reissues the handle that was destroyed last.
  StreamHandle Create(StreamKind kind);
  Code Destroy(StreamHandle handle);
  // Null, and a violation, for a dead handle.
  Stream* Find(StreamHandle handle);
  size_t created() const { return created_.size(); }

  bool IsLegacy(const Stream& stream) const { return &stream == &Legacy(stream.context); }
  // What the stream's next operation would be ordered after.
  Frontier Next(const Stream& stream) const;
  // Accounts for an operation that is issued at `now`, and returns the stream's tail.
  Frontier& Issue(Stream& stream, Duration now);
  // All that the context has queued, on destroyed streams too.
  Frontier Everything(const Context& context) const;

  // Whether this is a legacy stream, which cannot be used while a blocking stream captures.
  bool BlockedByCapture(const Stream& stream) const;
  Code BeginCapture(Stream& stream);
  Code EndCapture(Stream& stream);
  // Returns whether the context had any.
  bool InvalidateCaptures(const Context& context);

 private:
  struct Thread {
    std::weak_ptr<const void> alive;
    Context current;
    std::map<ContextHandle, Stream> per_thread;
  };

  Thread& ThisThread();
  Stream NewStream(const Context& context, StreamKind kind);
  const Stream& Legacy(const Context& context) const { return legacy_[context.id - 1]; }
  void AddImplied(const Stream& stream, Frontier& point) const;
  // Visits the context's streams, other than its legacy one.
  template <typename Visitor>
  void ForEach(const Context& context, Visitor visit) const;

  const Timeline& timeline_;
  Violations& violations_;
  std::deque<Stream> legacy_;  // One for each context, primary ones first.
  std::unordered_map<StreamHandle, Stream> created_;
  std::unordered_map<uint64_t, Thread> threads_;
  std::vector<StreamHandle> destroyed_handles_;
  std::vector<Stream*> capturing_;
  uint64_t last_id_ = 0;
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_STREAMS_H_
