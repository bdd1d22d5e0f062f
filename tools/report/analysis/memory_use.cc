#include "tools/report/analysis/memory_use.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "tools/report/analysis/memory_walk.h"

namespace tarn::report {
namespace {

// Follows one total through the steps.
class StepMeter {
 public:
  explicit StepMeter(std::span<const Step> steps) : steps_(steps) {}

  void Change(int64_t time, uint64_t before, uint64_t after) {
    BeginStepsUpTo(time);
    live_ += after - before;
    if (begun_.empty() || !steps_[begun_.size() - 1].time.Contains(time)) return;
    begun_.back().peak = std::max(begun_.back().peak, live_);
    begun_.back().at_end = live_;
  }

  std::vector<StepMemory> Finish() && {
    BeginStepsUpTo(INT64_MAX);
    return std::move(begun_);
  }

 private:
  void BeginStepsUpTo(int64_t time) {
    while (begun_.size() < steps_.size() && steps_[begun_.size()].time.begin <= time) {
      begun_.push_back({live_, live_, live_});
    }
  }

  std::span<const Step> steps_;
  std::vector<StepMemory> begun_;
  uint64_t live_ = 0;
};

std::vector<Holding> Holdings(const MemoryWalk::Blocks& blocks) {
  std::map<std::tuple<profile::StringId, profile::FrameId, uint64_t>, Holding> groups;
  for (const auto& [address, block] : blocks) {
    Holding& group = groups[{block.tag, block.stack, block.stream}];
    group = {block.tag, block.stack, block.stream, group.blocks + 1, group.bytes + block.size};
  }
  std::vector<Holding> holdings;
  holdings.reserve(groups.size());
  for (const auto& [key, group] : groups) holdings.push_back(group);
  return holdings;
}

// A peak is known only afterwards, so a second walk stops at each.
void FindHoldings(const Profile& profile, const std::map<uint32_t, size_t>& events_at_peak,
                  MemoryUse& use) {
  std::map<size_t, uint32_t> stops;
  for (const auto& [device, events] : events_at_peak) stops[events] = device;
  MemoryWalk walk(profile);
  for (const auto& [events, device] : stops) {
    while (walk.events() < events) walk.Next();
    use.devices[device].at_peak = Holdings(walk.BlocksOn(device));
  }
}

Failure HoldingsAt(const Profile& profile, const profile::OutOfMemoryRecord& request) {
  MemoryWalk walk(profile);
  while (walk.Next(request.time + 1)) {
  }
  return {request, Holdings(walk.BlocksOn(request.device))};
}

}  // namespace

MemoryUse MeasureMemory(const Profile& profile, const Selection& selection) {
  MemoryUse use;
  StepMeter meter(selection.steps);
  LeakFinder leaks(selection.steps);
  std::map<uint32_t, size_t> events_at_peak;
  MemoryWalk walk(profile);
  while (const std::optional<MemoryLevel> level = walk.Next(selection.host.end)) {
    leaks.Add(*level);
    const auto [entry, first] = use.devices.try_emplace(level->device);
    DeviceMemory& device = entry->second;
    const bool restart = first || level->time < selection.host.begin;
    if (restart || level->live > device.peak_live) {
      device.peak_live = level->live;
      device.peak_time = std::max(level->time, selection.host.begin);
      events_at_peak[level->device] = walk.events();
    }
    if (restart || level->reserved > device.peak_reserved) device.peak_reserved = level->reserved;
    if (level->device != profile::kHostDevice) {
      meter.Change(level->time, device.live_at_end, level->live);
    }
    device.live_at_end = level->live;
  }
  use.steps = std::move(meter).Finish();
  use.unmatched_events = walk.unmatched_events();
  use.leaks = std::move(leaks).Finish();
  for (auto& [id, device] : use.devices) device.at_end = Holdings(walk.BlocksOn(id));
  FindHoldings(profile, events_at_peak, use);
  if (!profile.failures.empty()) use.last_failure = HoldingsAt(profile, profile.failures.back());
  return use;
}

}  // namespace tarn::report
