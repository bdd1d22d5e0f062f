#include "allocator/profile/wait_finder.h"

#include <algorithm>
#include <iterator>

namespace tarn {
namespace {

// Many times what one batch of records holds.
constexpr size_t kRemembered = size_t{1} << 14;

template <typename Map>
void ForgetOldest(Map& map) {
  if (map.size() > kRemembered) map.erase(map.begin());
}

}  // namespace

void WaitFinder::AddWork(uint64_t stream, uint64_t order, int64_t end) {
  auto& ends = ends_[stream];
  ends[order] = std::max(ends[order], end);  // A graph's kernels share one call.
  ForgetOldest(ends);
}

void WaitFinder::AddEvent(uint64_t event, uint64_t stream, int64_t completed) {
  events_[event] = {stream, completed};
  ForgetOldest(events_);
}

void WaitFinder::AddWait(const profile::SpanRecord& wait, uint64_t order, uint64_t event) {
  waits_[order] = {wait, event};
  ForgetOldest(waits_);
}

std::vector<profile::SpanRecord> WaitFinder::Take(More more) {
  std::vector<profile::SpanRecord> found;
  for (auto entry = waits_.begin(); entry != waits_.end();) {
    const uint64_t order = entry->first;
    profile::SpanRecord span = entry->second.span;
    const auto event = events_.find(entry->second.event);
    const auto& ends = ends_[span.stream];
    const auto later = ends.upper_bound(order);
    if (event == events_.end() || (later == ends.end() && more == More::kMayCome)) {
      ++entry;
      continue;
    }
    entry = waits_.erase(entry);
    span.start =
        later == ends.begin() ? span.queued : std::max(span.queued, std::prev(later)->second);
    span.end = event->second.completed;
    span.other_stream = event->second.stream;
    if (span.end <= span.start || span.other_stream == span.stream) continue;
    AddWork(span.stream, order, span.end);
    found.push_back(span);
  }
  return found;
}

}  // namespace tarn
