#include "allocator/live/census.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "allocator/profile/format/labels.h"
#include "allocator/profile/label_parts.h"

namespace tarn::live {
namespace {

int64_t NumberOf(DeviceId device) {
  return device == kHost ? kPinned : static_cast<int64_t>(device);
}

bool IsOnHost(const Cache& cache) {
  return cache.traits().device != kHost && cache.traits().is_on_host;
}

// A pool removes its caches before anything else of it ends. So under the lock of a cache's shard,
// its pool's constants and atomics can be read.
PoolRow DescribePool(const Cache& cache) {
  Pool& pool = *cache.traits().pool;
  PoolRow row{.device = NumberOf(pool.device()),
              .uuid = pool.device_uuid(),
              .id = static_cast<uint64_t>(cache.traits().id),
              .name = Name(pool.shown_name())};
  if (IsOnHost(cache)) return row;
  row.capacity = pool.capacity();
  row.pending = pool.pending().bytes();
  row.paused = pool.account().paused();
  row.reserved = pool.reserved();
  row.peak_reserved = pool.account().peak_reserved();
  row.limit = pool.account().limit();
  row.failures = pool.failed_allocations();
  return row;
}

// Returns how many are left out.
template <typename Key, typename Row, typename Size>
uint64_t KeepLargest(const std::map<Key, Row>& all, Size size, std::vector<Row>& rows) {
  std::multimap<Bytes, const Row*, std::greater<>> by_size;
  for (const auto& [key, row] : all) by_size.emplace(size(row), &row);
  rows.clear();
  for (auto next = by_size.begin(); next != by_size.end() && rows.size() < kMostRows; ++next) {
    rows.push_back(*next->second);
  }
  return all.size() - rows.size();
}

Bytes SizeOfGroup(const GroupRow& row) { return row.live + row.cached + row.overflow; }

std::string StreamName(Profiler& profiler, const GroupRow& row) {
  const DeviceId device = row.device == kPinned ? kHost : DeviceId{static_cast<int>(row.device)};
  return profile::StreamLabel(row.id, profiler.NameOf(device, StreamId{row.id}));
}

}  // namespace

void CountPoolsAndStreams(Allocator& allocator, Counters& counters) {
  std::map<PoolId, PoolRow> pools;
  std::map<std::pair<int64_t, uint64_t>, GroupRow> streams;
  for (Shard& shard : allocator.state().shards.all()) {
    GroupRow here{.device = NumberOf(shard.context().device),
                  .id = static_cast<uint64_t>(shard.timeline().stream())};
    shard.AnyCache([&](Cache& cache) {
      auto found = pools.find(cache.traits().id);
      if (found == pools.end()) found = pools.emplace(cache.traits().id, DescribePool(cache)).first;
      PoolRow& pool = found->second;
      const StreamCounters& calls = cache.counters();
      pool.allocations += calls.allocations;
      here.count += calls.allocations;
      if (IsOnHost(cache)) {
        pool.overflow += calls.live;
        here.overflow += calls.live;
      } else if (!pool.paused) {
        const Bytes cached = shard.timeline().held() ? Bytes() : cache.cached();
        pool.live += calls.live;
        pool.cached += cached;
        here.live += calls.live;
        here.cached += cached;
      }
      return false;
    });
    if (!SizeOfGroup(here) && here.count == 0) continue;
    const auto [found, is_new] = streams.try_emplace({here.device, here.id}, here);
    if (is_new) continue;
    found->second.live += here.live;
    found->second.cached += here.cached;
    found->second.overflow += here.overflow;
    found->second.count += here.count;
  }
  counters.process.pools_left_out = KeepLargest(
      pools, [](const PoolRow& row) { return row.reserved + row.paused + row.overflow; },
      counters.pools);
  counters.process.streams_left_out = KeepLargest(streams, SizeOfGroup, counters.streams);
  for (GroupRow& row : counters.streams) row.name = Name(StreamName(allocator.profiler(), row));
}

void CountTags(Allocator& allocator, Counters& counters) {
  struct Sum {
    Bytes live;
    Bytes overflow;
    uint64_t blocks = 0;
  };
  std::map<std::pair<int64_t, SiteId>, Sum> sites;
  for (Shard& shard : allocator.state().shards.all()) {
    shard.AnyCache([&](Cache& cache) {
      if (cache.traits().pool->account().paused()) return false;
      const int64_t device = NumberOf(cache.traits().device);
      const bool is_on_host = IsOnHost(cache);
      cache.ForEachLive([&](const Cache::LiveEntry& entry) {
        Sum& sum = sites[{device, LabelParts::Of(entry.label()).site}];
        (is_on_host ? sum.overflow : sum.live) += entry.requested();
        ++sum.blocks;
      });
      return false;
    });
  }
  std::map<std::pair<int64_t, std::string>, GroupRow> tags;
  for (const auto& [key, sum] : sites) {
    const Name name(allocator.profiler().TagOf(LabelParts{.site = key.second}.Pack()));
    GroupRow& row = tags[{key.first, std::string(name.view())}];
    row = {.device = key.first,
           .name = name,
           .live = row.live + sum.live,
           .overflow = row.overflow + sum.overflow,
           .count = row.count + sum.blocks};
  }
  counters.process.tags_left_out = KeepLargest(tags, SizeOfGroup, counters.tags);
}

}  // namespace tarn::live
