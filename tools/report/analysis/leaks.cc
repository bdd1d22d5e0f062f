#include "tools/report/analysis/leaks.h"

#include <algorithm>
#include <functional>

namespace tarn::report {
namespace {

// Blocks that grow with no rise in their number may only be batches that happen to get longer.
constexpr size_t kStepsToFindSwelling = 6;

}  // namespace

double Leaks::bytes_per_step() const {
  double sum = 0;
  for (const Leak& leak : found)
    sum += leak.device == profile::kHostDevice ? 0 : leak.bytes_per_step;
  return sum;
}

void LeakFinder::Climb::Add(size_t mark, uint64_t value, uint64_t bytes) {
  if (value < previous_high) highs = 0;
  if (value <= high) return;
  previous_high = high;
  high = value;
  if (mark == 0) return;
  if (highs++ == 0) {
    first_mark = mark;
    first_bytes = bytes;
  }
  last_mark = mark;
  last_bytes = bytes;
}

bool LeakFinder::Climb::GoesOn(size_t least_highs, size_t mark) const {
  if (highs < least_highs || last_bytes <= first_bytes) return false;
  const double usual_gap = static_cast<double>(last_mark - first_mark) / (highs - 1);
  return mark - last_mark < 2 * usual_gap;
}

LeakFinder::LeakFinder(std::span<const Step> steps)
    : steps_(steps.subspan(!steps.empty() && steps.front().number == 0 ? 1 : 0)) {}

void LeakFinder::Add(const MemoryLevel& level) {
  if (steps_.size() < kStepsToFindLeak) return;
  PassMarks(level.time);
  if (next_mark_ > steps_.size()) return;
  if (level.removed) Change(*level.removed, -1);
  if (level.added) Change(*level.added, 1);
}

void LeakFinder::Change(const Block& block, int sign) {
  const profile::StringId tag = block.stack == profile::FrameId() ? block.tag : profile::StringId();
  for (Group* group : {&groups_[{block.device, tag, block.stack}], &devices_[block.device]}) {
    group->blocks += sign;
    group->bytes += sign * block.size;
    if (!group->changed) changed_.push_back(group);
    group->changed = true;
  }
}

void LeakFinder::PassMarks(int64_t time) {
  for (; next_mark_ <= steps_.size(); ++next_mark_) {
    if (time < (next_mark_ == 0 ? steps_[0].time.begin : steps_[next_mark_ - 1].time.end)) return;
    for (Group* group : changed_) {
      group->of_blocks.Add(next_mark_, group->blocks, group->bytes);
      group->of_bytes.Add(next_mark_, group->bytes, group->bytes);
      group->changed = false;
    }
    changed_.clear();
  }
}

std::optional<Leak> LeakFinder::Judge(const Key& key, const Group& group) const {
  const Climb* climb = &group.of_bytes;
  if (!climb->GoesOn(kStepsToFindSwelling, steps_.size())) {
    climb = &group.of_blocks;
    if (!climb->GoesOn(kStepsToFindLeak, steps_.size())) return std::nullopt;
  }
  const auto [device, tag, stack] = key;
  const double grown = climb->last_bytes - climb->first_bytes;
  return Leak{device,
              tag,
              stack,
              steps_[climb->first_mark - 1].number,
              grown / (climb->last_mark - climb->first_mark),
              group.blocks,
              group.bytes};
}

Leaks LeakFinder::Finish() && {
  Leaks leaks{steps_.size()};
  if (!leaks.enough_steps()) return leaks;
  PassMarks(INT64_MAX);
  for (const auto& [key, group] : groups_) {
    if (const std::optional<Leak> leak = Judge(key, group)) leaks.found.push_back(*leak);
  }
  // Blocks that only pass from an old site to a new one, as a queue's do, are no leak.
  std::erase_if(leaks.found, [&](const Leak& leak) {
    const Climb& total = devices_.at(leak.device).of_bytes;
    return total.last_mark == 0 && devices_.at(leak.device).of_blocks.last_mark == 0;
  });
  for (const auto& [device, group] : devices_) {
    const std::optional<Leak> whole = Judge({device, {}, {}}, group);
    if (whole && std::ranges::count(leaks.found, device, &Leak::device) == 0) {
      leaks.found.push_back(*whole);
    }
  }
  std::ranges::stable_sort(leaks.found, std::greater(), &Leak::bytes_per_step);
  return leaks;
}

}  // namespace tarn::report
