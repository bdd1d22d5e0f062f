// The latest events of tensors, for a framework's own snapshots.
#ifndef TARN_ALLOCATOR_PROFILE_TENSOR_HISTORY_H_
#define TARN_ALLOCATOR_PROFILE_TENSOR_HISTORY_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/profile/tensor.h"

namespace tarn {

struct TensorEvent {
  enum Kind : uint8_t { kAllocated = 1, kFreed = 2, kRetried = 4, kFailed = 8, kAnnotated = 16 };

  Kind kind = kAllocated;
  std::chrono::system_clock::time_point time;  // Never before the device's previous event.
  Tensor tensor;                               // With the event's note.
};

// A profile's rings cannot hold these: a file takes their events away, and they overwrite the
// oldest with no lock, and so with no chance to let go of a note. Thread-safe.
class TensorHistory {
 public:
  // `kinds` is a set of bits. `most_events` is for each device.
  void Keep(unsigned kinds, size_t most_events);
  void Clear();

  bool is_on() const { return kinds_.load(std::memory_order_relaxed) != 0; }
  void Add(TensorEvent::Kind kind, Tensor tensor);
  // By device, and then oldest first.
  std::vector<TensorEvent> Read();

 private:
  Mutex mutex_;
  std::atomic<unsigned> kinds_{0};  // Changed under the mutex.
  size_t most_events_ TARN_GUARDED_BY(mutex_) = 0;
  std::map<DeviceId, std::deque<TensorEvent>> events_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_TENSOR_HISTORY_H_
