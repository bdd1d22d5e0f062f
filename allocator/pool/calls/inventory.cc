#include "allocator/pool/calls/inventory.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "allocator/base/size_text.h"

namespace tarn {
namespace {

Bytes FrontGuard(const Pool& pool) { return pool.is_guarded() ? Guards::kFront : Bytes(); }

std::vector<LiveGroup> LiveGroups(SharedState& shared, Pool& pool) {
  std::map<std::pair<Label, StreamId>, LiveGroup> groups;
  for (const BlockInfo& block : LiveBlocks(shared, pool)) {
    LiveGroup& group = groups[{block.label, block.owner}];
    group = {block.label, block.owner, group.blocks + 1, group.size + block.size};
  }
  std::vector<LiveGroup> list;
  list.reserve(groups.size());
  for (const auto& [key, group] : groups) list.push_back(group);
  return list;
}

PoolMap MapPool(SharedState& shared, Pool& pool) {
  const PoolStats stats = pool.Stats();
  PoolMap map{.id = pool.traits().id,
              .name = pool.name(),
              .reserved = stats.reserved,
              .limit = stats.limit,
              .paused = stats.paused,
              .host_copy = stats.host_copy};
  if (stats.paused) return map;
  map.live = LiveGroups(shared, pool);
  map.graphs = stats.graphs;
  std::map<StreamId, Bytes> pending = pool.pending().BytesByStream();
  for (Shard& shard : shared.shards.all()) {
    Timeline& timeline = shard.timeline();
    if (timeline.held()) continue;
    (void)timeline.Poll();
    shard.IfCache(pool.traits(), [&](Cache& cache) {
      cache.FreeFinishedDrops(timeline);
      if (cache.dropped()) pending[timeline.stream()] += cache.dropped();
      cache.heap().ForEachFree(kAlignment, [&](const Block& block) {
        const Bytes idle = block.TailUpTo(cache.Passable(timeline));
        map.idle += idle;
        map.largest_idle = std::max(map.largest_idle, idle);
        if (idle < block.size) pending[timeline.stream()] += block.size - idle;
        return true;
      });
    });
  }
  for (const auto& [stream, size] : pending) map.pending.push_back({stream, size});
  return map;
}

}  // namespace

std::optional<LiveBlock> BlockAround(SharedState& shared, Address address) {
  std::optional<LiveBlock> found;
  shared.shards.FindLive(address, [&](Shard& shard, Cache& cache, Cache::LiveEntry& entry) {
    found = DescribeLive(shard, cache, entry);
  });
  for (Shard& shard : shared.shards.all()) {
    for (bool ask_again = true; ask_again && !found;) {
      ask_again = shard.AnyCache([&](Cache& cache) {
        const std::optional<const Cache::LiveEntry*> entry = cache.LiveAround(address);
        if (entry && *entry != nullptr) found = DescribeLive(shard, cache, **entry);
        return !entry || found;
      });
    }
    if (found) break;
  }
  return found;
}

LiveBlock FindBlock(SharedState& shared, Address address) {
  const std::shared_ptr<Pool> pool = shared.pools.Containing(address);
  if (pool == nullptr) return {};
  return BlockAround(shared, address).value_or(LiveBlock{pool->traits().shown()});
}

std::vector<LiveBlock> BlocksWithWords(SharedState& shared, const Pool* pool) {
  std::vector<LiveBlock> blocks;
  for (Shard& shard : shared.shards.all()) {
    shard.AnyCache([&](Cache& cache) {
      if (pool != nullptr && cache.traits().shown() != pool) return false;
      cache.ForEachLive([&](const Cache::LiveEntry& entry) {
        if (entry.word() != Word()) blocks.push_back(DescribeLive(shard, cache, entry));
      });
      return false;
    });
  }
  return blocks;
}

std::vector<BlockInfo> LiveBlocks(SharedState& shared, Pool& pool) {
  std::vector<BlockInfo> blocks;
  for (Shard& shard : shared.shards.all()) {
    shard.IfCache(pool.traits(), [&](Cache& cache) {
      cache.ForEachLive([&](const Cache::LiveEntry& live) {
        blocks.push_back({live.start + FrontGuard(pool), live.requested(), live.label(),
                          pool.traits().id, pool.device(), shard.timeline().stream()});
      });
    });
  }
  return blocks;
}

MemoryMap MapMemory(SharedState& shared, Pool& first, const Context& context) {
  MemoryMap map{.capacity = first.capacity(), .pools = {MapPool(shared, first)}};
  if (first.location() == kHost) {
    map.device_free = first.device() == kHost ? Excess(map.capacity, first.reserved())
                                              : SafeRoomToPin(shared.driver);
  } else {
    (void)shared.driver.FreeMemory(context, map.device_free);
    map.overflow = {first.options().overflow, shared.pools.overflowed(),
                    SafeRoomToPin(shared.driver)};
  }
  for (const auto& pool : shared.pools.Snapshot()) {
    if (pool.get() != &first && pool->location() == first.location()) {
      map.pools.push_back(MapPool(shared, *pool));
    }
  }
  return map;
}

std::vector<StreamStats> StreamRows(SharedState& shared, Profiler& profiler) {
  // Graphs, and calls that name no stream, have no one device.
  std::map<StreamId, DeviceId> device_of;
  for (Shard& shard : shared.shards.all()) {
    const StreamId id = shard.timeline().stream();
    if (id != kNoStream && id != kGraphs) device_of[id] = shard.context().device;
  }
  std::vector<StreamStats> rows = profiler.Streams(device_of);
  std::map<std::pair<DeviceId, StreamId>, StreamStats> by_stream;
  for (StreamStats& row : rows) by_stream[{row.device, row.id}] = std::move(row);
  const auto row_of = [&](DeviceId device, StreamId id) -> StreamStats& {
    return by_stream.try_emplace({device, id}, StreamStats{.id = id, .device = device})
        .first->second;
  };
  for (Shard& shard : shared.shards.all()) {
    const StreamStats counted = shard.Stats();
    const StreamCounters& counters = counted.counters;
    if (counted.id == kNoStream && counters.allocations + counters.frees == 0) continue;
    StreamStats& row = row_of(counted.device, counted.id);
    row.counters += counters;
    row.cached += counted.cached;
  }
  for (const auto& pool : shared.pools.Snapshot()) {
    for (const auto& [id, size] : pool->pending().BytesByStream()) {
      row_of(device_of.contains(id) ? device_of[id] : pool->device(), id).pending += size;
    }
  }
  rows.clear();
  for (auto& [key, row] : by_stream) rows.push_back(std::move(row));
  return rows;
}

std::string ReportLeaks(SharedState& shared) {
  std::map<std::string, LiveGroup> by_tag;
  for (const auto& pool : shared.pools.Snapshot()) {
    if (!pool->is_guarded()) continue;
    for (const LiveGroup& group : LiveGroups(shared, *pool)) {
      LiveGroup& sum = by_tag[shared.observer.TagOf(group.label)];
      sum.blocks += group.blocks;
      sum.size += group.size;
    }
  }
  std::vector<std::pair<std::string, LiveGroup>> leaks(by_tag.begin(), by_tag.end());
  std::ranges::stable_sort(leaks, std::greater(),
                           [](const auto& leak) { return leak.second.size; });
  std::string report;
  for (const auto& [tag, sum] : leaks) {
    report += fmt::format("tarn: leaked {} in {} block{} with {}\n", FormatSize(sum.size),
                          sum.blocks, sum.blocks == 1 ? "" : "s",
                          tag.empty() ? "no tag" : fmt::format("the tag '{}'", tag));
  }
  return report;
}

}  // namespace tarn
