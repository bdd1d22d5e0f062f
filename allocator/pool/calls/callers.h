// Finds out who is calling: the context, and the stream or the capture.
#ifndef TARN_ALLOCATOR_POOL_CALLS_CALLERS_H_
#define TARN_ALLOCATOR_POOL_CALLS_CALLERS_H_

#include <memory>

#include "allocator/pool/calls/shared_state.h"
#include "allocator/pool/calls/tensors.h"

namespace tarn {

// The stream of the present call.
struct Caller {
  bool capturing() const { return id == kGraphs; }
  // The driver then tells neither the capture nor the context.
  bool invalidated() const { return capturing() && !capture; }

  StreamId id = kNoStream;
  StreamHandle handle{};
  Context context;
  PinnedShard shard;                 // Unless capturing.
  std::shared_ptr<Capture> capture;  // If capturing, unless the capture has been invalidated.
  std::vector<NodeHandle> frontier;
};

// Thread-safe.
class Callers {
 public:
  Callers(SharedState& shared, Tensors& tensors) : state_(shared), tensors_(tensors) {}

  // Catches up with what happens without a call to Tarn: graphs go, and contexts end. Every slow
  // path starts with this, so that it touches no event or stream of an ended context.
  void Refresh();

  // These do not refresh.
  Result<Caller> OnStream(StreamHandle stream);
  Result<Context> Current();
  Result<Context> Primary(DeviceId device);
  // A device that has never called Tarn may still use pinned memory, or a peer's.
  Status AdmitActive(DeviceSet devices);

 private:
  Result<Context> Admit(Code found, const Context& context);
  void Lose(const Context& context) TARN_REQUIRES(losses_);

  SharedState& state_;
  Tensors& tensors_;
  Mutex losses_;  // Taken before every other lock.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_CALLERS_H_
