#include "tools/report/page/memory_data.h"

#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "tools/report/analysis/memory_walk.h"
#include "tools/report/document/holders.h"
#include "tools/report/page/json_text.h"
#include "tools/report/page/moments.h"

namespace tarn::report {
namespace {

// A moment costs a change for each group that moved, so many groups get fewer moments.
constexpr size_t kMostChanges = 400'000;
constexpr size_t kMostStretches = 8'000;
constexpr size_t kLeastStretches = 200;
constexpr size_t kMomentsInStretch = 4;
constexpr size_t kLargestBlocks = 10;
constexpr size_t kStreamsToldApart = 16;

// Which blocks the page sums together.
class Grouping {
 public:
  using Key = std::tuple<profile::StringId, profile::FrameId, uint32_t, std::optional<uint64_t>>;

  explicit Grouping(const Analysis& a) {
    std::multimap<uint64_t, StreamKey, std::greater<>> by_bytes;
    for (const auto& [key, sum] : a.calls) {
      if (key.second == profile::RecordType::kAllocate) by_bytes.emplace(sum.bytes, key.first);
    }
    for (const auto& [bytes, stream] : by_bytes) {
      if (streams_.size() < kStreamsToldApart) streams_.insert(stream);
    }
  }

  // Only the streams that allocated most are told apart.
  Key Of(const Block& block) const {
    const bool apart = streams_.contains({block.device, block.stream});
    return {block.tag, block.stack, block.pool, apart ? std::optional(block.stream) : std::nullopt};
  }

 private:
  std::set<StreamKey> streams_;
};

uint64_t LimitOn(const Profile& profile, uint32_t device) {
  profile::PoolEventRecord largest;
  for (const profile::PoolEventRecord& event : profile.pool_events) {
    if (profile.DeviceOfPool(event.pool) != device) continue;
    if (event.reserved > largest.reserved) largest = event;
    if (event.pool == largest.pool) largest.limit = event.limit;
  }
  return largest.limit == UINT64_MAX ? 0 : largest.limit;
}

class DevicePlot {
 public:
  DevicePlot(const Analysis& a, uint32_t device, const Grouping& grouping)
      : a_(a), device_(device), grouping_(grouping) {
    Name("");
  }

  void Apply(const MemoryLevel& level) {
    if (const auto& block = level.removed) {
      Change(*block, -1);
      by_size_.erase({block->size, block->address});
    }
    if (const auto& block = level.added) {
      Change(*block, 1);
      by_size_.emplace(std::pair(block->size, block->address), std::nullopt);
    }
  }

  void AddMoment(const MemoryLevel& level, const MemoryWalk::Blocks& blocks) {
    const size_t moment = times_.size();
    times_.push_back(a_.profile.OnCommonClock(std::max(level.time, a_.selection.host.begin)));
    live_.push_back(level.live);
    reserved_.push_back(level.reserved);
    std::vector<int64_t> changes;
    for (const auto& [key, gain] : std::exchange(gains_, {})) {
      if (gain.bytes == 0 && gain.blocks == 0) continue;
      changes.insert(changes.end(), {GroupOf(key), static_cast<int64_t>(gain.bytes), gain.blocks});
    }
    changes_.push_back(Array(changes));

    size_t rank = 0;
    for (auto& [size_and_address, index] : by_size_) {
      if (rank++ == kLargestBlocks) break;
      if (!index) {
        index = largest_.size();
        largest_.push_back({blocks.at(size_and_address.second), moment});
      }
      largest_[*index].last_moment = moment;
    }
  }

  std::string Json(Job job) && {
    const Profile& p = a_.profile;
    const std::string largest = ArrayOf(largest_, [&](const Large& large) {
      const Block& block = large.block;
      return fmt::format("[{},{},{},{},{},{}]", large.first_moment, large.last_moment, block.size,
                         GroupOf(grouping_.Of(block)),
                         Name(Printable(p.StreamName({device_, block.stream}))),
                         p.OnCommonClock(block.time));
    });
    std::vector<std::string> failures;
    for (size_t i = p.failures.size() - std::min(p.failures.size(), kMostFailuresMarked);
         i < p.failures.size(); ++i) {
      const profile::OutOfMemoryRecord& failure = p.failures[i];
      if (failure.device != device_ || !a_.selection.host.Contains(failure.time)) continue;
      failures.push_back(
          fmt::format("[{},{},{}]", p.OnCommonClock(failure.time), failure.size, failure.limit));
    }
    return fmt::format(
        R"({{"label":{},"end":{},"capacity":{},"limit":{},"names":{},"groups":{},"times":{},"live":{},)"
        R"("reserved":{},"changes":{},"largest":{},"failures":{}}})",
        Label(job, a_, DeviceName(device_)),
        p.OnCommonClock(std::min(a_.selection.host.end, a_.selection.shown.end)),
        p.devices.contains(device_) ? p.devices.at(device_).capacity : 0, LimitOn(p, device_),
        Array(names_), Array(groups_), Array(times_), Array(live_), Array(reserved_),
        Array(changes_), largest, Array(failures));
  }

 private:
  struct Gain {
    uint64_t bytes = 0;  // It wraps for a loss.
    int64_t blocks = 0;
  };
  struct Large {
    Block block;
    size_t first_moment = 0;
    size_t last_moment = 0;
  };

  void Change(const Block& block, int sign) {
    Gain& gain = gains_[grouping_.Of(block)];
    gain = {gain.bytes + sign * block.size, gain.blocks + sign};
  }

  size_t Name(const std::string& printable) {
    const auto [entry, added] = name_indices_.try_emplace(printable, names_.size());
    if (added) names_.push_back(JsonString(printable));
    return entry->second;
  }

  int64_t GroupOf(const Grouping::Key& key) {
    const auto [entry, added] = group_indices_.try_emplace(key, groups_.size());
    if (!added) return entry->second;
    const Profile& p = a_.profile;
    const auto& [tag, stack, pool, stream] = key;
    const profile::OperatorLabel running = OperatorOf(p, stack);
    std::vector<size_t> fields = {
        Name(Printable(p.Text(tag))),
        Name(stream ? Printable(p.StreamName({device_, *stream})) : "other streams"),
        Name(Printable(p.PoolName(pool))),
        Name(Printable(running.name)),
        Name(Printable(running.module)),
        Name(Printable(InEveryLayer(running.module)))};
    for (const std::string& frame : p.Stack(stack)) fields.push_back(Name(BriefFrame(frame)));
    groups_.push_back(Array(fields));
    return entry->second;
  }

  const Analysis& a_;
  uint32_t device_;
  const Grouping& grouping_;
  std::map<Grouping::Key, Gain> gains_;  // Since the last moment.
  // Each live block's size and address, and its index in largest_ if it has been among them.
  std::map<std::pair<uint64_t, uint64_t>, std::optional<size_t>, std::greater<>> by_size_;
  std::vector<Large> largest_;
  std::map<std::string, size_t> name_indices_;
  std::map<Grouping::Key, int64_t> group_indices_;
  std::vector<std::string> names_, groups_, changes_;
  std::vector<int64_t> times_;
  std::vector<uint64_t> live_, reserved_;
};

size_t StretchesFor(const Analysis& a, const Grouping& grouping, size_t processes) {
  const size_t changes = kMostChanges / processes;
  size_t stretches = kMostStretches / processes;
  if (a.profile.blocks.size() > changes) {
    std::set<Grouping::Key> groups;
    for (const Stored<Block>& stored : a.profile.blocks) {
      if (stored.type() == profile::RecordType::kAllocate)
        groups.insert(grouping.Of(stored.Load()));
    }
    stretches = std::min(stretches, changes / kMomentsInStretch / (groups.size() + 1));
  }
  return std::max(stretches, kLeastStretches);
}

}  // namespace

std::string MemoryJson(Job job) {
  std::vector<std::string> items;
  for (const Analysis& a : job) {
    const Grouping grouping(a);
    std::map<uint32_t, DevicePlot> plots;
    MemoryWalk walk(a.profile);
    for (const size_t moment : ChooseMoments(a, StretchesFor(a, grouping, job.size()))) {
      while (const std::optional<MemoryLevel> level = walk.Next()) {
        DevicePlot& plot =
            plots.try_emplace(level->device, a, level->device, grouping).first->second;
        plot.Apply(*level);
        if (walk.events() != moment) continue;
        plot.AddMoment(*level, walk.BlocksOn(level->device));
        break;
      }
    }
    for (auto& [device, plot] : plots) items.push_back(std::move(plot).Json(job));
  }
  return Array(items);
}

}  // namespace tarn::report
