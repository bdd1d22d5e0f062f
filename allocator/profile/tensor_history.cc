#include "allocator/profile/tensor_history.h"

#include <algorithm>
#include <utility>

namespace tarn {

void TensorHistory::Keep(unsigned kinds, size_t most_events) {
  const Guard guard(mutex_);
  kinds_ = kinds;
  most_events_ = most_events;
}

void TensorHistory::Clear() {
  const Guard guard(mutex_);
  events_.clear();
}

void TensorHistory::Add(TensorEvent::Kind kind, Tensor tensor) {
  const Guard guard(mutex_);
  if ((kinds_ & kind) == 0) return;
  std::deque<TensorEvent>& events = events_[tensor.device];
  const auto now = std::chrono::system_clock::now();
  const auto time = events.empty() ? now : std::max(now, events.back().time);
  events.push_back({kind, time, std::move(tensor)});
  while (events.size() > most_events_) events.pop_front();
}

std::vector<TensorEvent> TensorHistory::Read() {
  const Guard guard(mutex_);
  std::vector<TensorEvent> all;
  for (const auto& [device, events] : events_) all.insert(all.end(), events.begin(), events.end());
  return all;
}

}  // namespace tarn
