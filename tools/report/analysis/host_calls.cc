#include "tools/report/analysis/host_calls.h"

#include <algorithm>
#include <vector>

namespace tarn::report {
namespace {

uint64_t Percentile(std::vector<uint32_t>& times, size_t percent) {
  if (times.empty()) return 0;
  const auto nth = times.begin() + ((times.size() * percent + 99) / 100 - 1);
  std::ranges::nth_element(times, nth);
  return *nth;
}

}  // namespace

HostCalls SumHostCalls(const Profile& profile, Interval window) {
  std::map<HostCalls::key_type, std::pair<CallSum, std::vector<uint32_t>>> groups;
  for (const Stored<Block>& stored : profile.blocks) {
    if (!window.Contains(stored.time)) continue;
    const Block block = stored.Load();
    auto& [sum, times] = groups[{{block.device, block.stream}, stored.type()}];
    ++sum.calls;
    sum.bytes += block.size;
    if (block.host_ns == profile::kNotTimed) continue;
    sum.time.Add(block.host_ns);
    times.push_back(block.host_ns);
  }
  HostCalls calls;
  for (auto& [key, group] : groups) {
    auto& [sum, times] = group;
    sum.p50 = Percentile(times, 50);
    sum.p90 = Percentile(times, 90);
    sum.p99 = Percentile(times, 99);
    calls[key] = sum;
  }
  return calls;
}

}  // namespace tarn::report
