// Context-wide fences, which are made only where they break no capture.
#ifndef TARN_ALLOCATOR_ORDER_DEVICE_FENCES_H_
#define TARN_ALLOCATOR_ORDER_DEVICE_FENCES_H_

#include <atomic>
#include <map>
#include <optional>
#include <vector>

#include "allocator/order/contexts.h"
#include "allocator/order/graphs/graphs.h"

namespace tarn {

// Thread-safe.
class DeviceFences {
 public:
  DeviceFences(Driver& driver, ShardTable& shards, Contexts& contexts, Graphs& graphs)
      : driver_(driver), shards_(shards), contexts_(contexts), graphs_(graphs) {}

  // Nothing if a capture is in the way.
  Result<std::optional<ContextFence>> TryFence(DeviceSet devices);

  // As tarnDeviceFence.
  Status FenceEarly(DeviceId device);
  // Polls those, and returns the latest unless it has completed.
  Result<std::optional<ContextFence>> PollEarly(DeviceId device);

 private:
  // Whether any stream has free blocks that only a context-wide fence can settle.
  bool AnyStreamKeepsBlocks();

  Driver& driver_;
  ShardTable& shards_;
  Contexts& contexts_;
  Graphs& graphs_;
  Mutex mutex_;
  // The oldest that is not known to be complete, so that some always completes, and the latest.
  std::map<DeviceId, std::vector<ContextFence>> early_ TARN_GUARDED_BY(mutex_);
  std::atomic<bool> has_early_{false};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_DEVICE_FENCES_H_
