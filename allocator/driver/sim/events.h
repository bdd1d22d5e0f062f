// The simulated driver's events.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_EVENTS_H_
#define TARN_ALLOCATOR_DRIVER_SIM_EVENTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "allocator/driver/driver.h"
#include "allocator/driver/sim/frontier.h"
#include "allocator/driver/sim/violations.h"

namespace tarn::sim {

struct Event {
  Context context;
  EventKind kind = EventKind::kFence;
  std::optional<Frontier> record;  // The latest.
};

// Handles are never reissued, so that every use of a dead one is caught. Not thread-safe.
class Events {
 public:
  explicit Events(Violations& violations) : violations_(violations) {}

  EventHandle Create(const Context& context, EventKind kind) {
    const EventHandle handle{++last_handle_};
    events_.emplace(handle, Event{context, kind});
    return handle;
  }

  Code Destroy(EventHandle handle) {
    if (Find(handle) == nullptr) return Code::kInvalidHandle;
    events_.erase(handle);
    return Code::kOk;
  }

  // Null, and a violation, for a dead handle.
  Event* Find(EventHandle handle) {
    const auto found = events_.find(handle);
    if (found != events_.end()) return &found->second;
    violations_.DeadHandle("event", static_cast<uint64_t>(handle));
    return nullptr;
  }

  void DestroyAll(const Context& context) {
    std::erase_if(events_, [&](const auto& entry) { return entry.second.context == context; });
  }

  size_t size() const { return events_.size(); }

 private:
  Violations& violations_;
  std::unordered_map<EventHandle, Event> events_;
  uintptr_t last_handle_ = 0;
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_EVENTS_H_
