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
#include "allocator/driver/sim/recording.h"
#include "allocator/driver/sim/timeline.h"
#include "allocator/driver/sim/violations.h"

namespace tarn::sim {

struct Stream {
  StreamId id{};
  Context context;
  StreamKind kind = StreamKind::kBlocking;
  Frontier tail;
  std::shared_ptr<Recording> capture;  // Null unless the stream is capturing.
  std::vector<NodeHandle> last_nodes;  // Of that capture.
};

// "Current" means of the calling thread. Not thread-safe.
class Streams {
 public:
  Streams(int devices, const Timeline& timeline, Violations& violations);

  Context Primary(DeviceId device) const;  // Requires that the device exists.
  Context CreateContext(DeviceId device);
  bool IsAlive(const Context& context) const;
  // Reports a dead context as a violation, and gives a faulted one's error.
  Code Check(const Context& context);
  // Ends the context with its streams and captures. A primary one starts again under a new id.
  void EndContext(const Context& context);
  Code& Fault(const Context& context) { return contexts_.at(context.id - 1).fault; }
  Context Current() { return ThisThread().current; }
  void SetCurrent(const Context& context) { ThisThread().current = context; }

  // Reissues the handle that was destroyed last.
  StreamHandle Create(const Context& context, StreamKind kind);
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
  Code BeginCapture(Stream& stream, std::shared_ptr<Recording> capture);
  // `later`, which is in that capture or in none, waits for the capturing stream `earlier`.
  void OrderInCapture(const Stream& earlier, Stream& later);
  // Requires a capturing stream. Ends the capture, even on failure, if that stream began it.
  Code EndCapture(Stream& stream);
  // Returns whether the context had any.
  bool InvalidateCaptures(const Context& context);

 private:
  struct ContextState {
    Stream legacy;
    bool alive = true;
    Code fault = Code::kOk;
  };

  struct Thread {
    std::weak_ptr<const void> alive;
    Context current;
    std::map<ContextHandle, Stream> per_thread;
  };

  Thread& ThisThread();
  Stream NewStream(const Context& context, StreamKind kind);
  const Stream& Legacy(const Context& context) const { return contexts_[context.id - 1].legacy; }
  Context AddContext(ContextHandle handle, DeviceId device);
  // Takes every stream out of the capture.
  void Dissolve(Recording& capture);
  void AddImplied(const Stream& stream, Frontier& point) const;
  // Visits the context's streams, other than its legacy one.
  template <typename Visitor>
  void ForEach(const Context& context, Visitor visit) const;

  const Timeline& timeline_;
  Violations& violations_;
  std::deque<ContextState> contexts_;  // By id, from 1.
  std::vector<Context> primaries_;
  std::unordered_map<StreamHandle, Stream> created_;
  std::unordered_map<uint64_t, Thread> threads_;
  std::vector<StreamHandle> destroyed_handles_;
  std::vector<Stream*> capturing_;
  uintptr_t handles_issued_ = 0;
  uint64_t last_id_ = 0;
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_STREAMS_H_
