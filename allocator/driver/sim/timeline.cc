#include "allocator/driver/sim/timeline.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tarn::sim {

void Timeline::Queue(Work work, Frontier& tail) {
  const Ticket ticket{++queued_};
  tail.NotBefore(tail.time() + config_.work_time);
  if (config_.progress == Progress::kAtOnce && !work.held && Reached(tail)) {
    if (work.effect) work.effect();
    return;
  }

  work.after = tail;
  tail.Add({work.stream, ticket});
  unfinished_.emplace_hint(unfinished_.end(), ticket, std::move(work));
  if (config_.progress == Progress::kLagging) RunUnprompted();
}

void Timeline::Release(std::optional<StreamId> stream) {
  for (auto& [ticket, work] : unfinished_) {
    if (stream.value_or(work.stream) == work.stream) work.held = false;
  }
  RunUnprompted();
}

void Timeline::Disown(Range range) {
  for (auto& [ticket, work] : unfinished_) {
    if (work.range.Overlaps(range)) work.range = {};
  }
}

void Timeline::Abandon(ContextHandle context) {
  std::erase_if(unfinished_, [&](const auto& entry) { return entry.second.context == context; });
  RunUnprompted();
}

void Timeline::RunTo(const Frontier& point) {
  for (auto it = unfinished_.begin(); it != unfinished_.end();) {
    const auto& [ticket, work] = *it;
    const bool finishes = point.Covers({work.stream, ticket}) && CanFinish(work);
    it = finishes ? Finish(it) : std::next(it);
  }
}

void Timeline::RunOldest(StreamId stream) {
  for (const auto& [ticket, work] : unfinished_) {
    if (work.stream != stream) continue;
    Frontier point = work.after;
    point.Add({stream, ticket});
    RunTo(point);
    return;
  }
}

bool Timeline::Reached(const Frontier& point) const {
  return std::ranges::none_of(
      point.marks(), [this](Frontier::Mark mark) { return unfinished_.contains(mark.ticket); });
}

void Timeline::DropFinished(Frontier& point) const {
  point.DropIf([this](Frontier::Mark mark) { return !unfinished_.contains(mark.ticket); });
}

Timeline::Iterator Timeline::Finish(Iterator work) {
  if (work->second.effect) work->second.effect();
  return unfinished_.erase(work);
}

void Timeline::RunThrough(Ticket last) {
  for (auto it = unfinished_.begin(); it != unfinished_.end() && it->first <= last;) {
    it = CanFinish(it->second) ? Finish(it) : std::next(it);
  }
}

void Timeline::RunUnprompted() {
  if (config_.progress == Progress::kAtOnce) RunAll();
  if (config_.progress == Progress::kLagging && queued_ > config_.lag) {
    RunThrough(Ticket{queued_ - config_.lag});
  }
}

}  // namespace tarn::sim
