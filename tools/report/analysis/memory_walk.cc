#include "tools/report/analysis/memory_walk.h"

#include <utility>

namespace tarn::report {

std::optional<MemoryLevel> MemoryWalk::Next(int64_t end) {
  const auto& blocks = profile_.blocks;
  const auto& events = profile_.pool_events;
  const bool block_left = next_block_ < blocks.size();
  if (next_pool_event_ < events.size() &&
      (!block_left || events[next_pool_event_].end <= blocks[next_block_].time)) {
    if (events[next_pool_event_].end >= end) return std::nullopt;
    return Apply(events[next_pool_event_++]);
  }
  if (block_left && blocks[next_block_].time < end) return Apply(blocks[next_block_++]);
  return std::nullopt;
}

MemoryLevel MemoryWalk::Apply(const Stored<Block>& stored) {
  const Block block = stored.Load();
  Device& device = devices_[block.device];
  const bool allocates = stored.type() == profile::RecordType::kAllocate;
  const auto old = device.blocks.extract(block.address);
  if (old) device.live -= old.mapped().size;
  if (allocates != old.empty()) ++unmatched_;
  if (allocates) {
    device.blocks.emplace(block.address, block);
    device.live += block.size;
  }
  return {block.time,
          block.device,
          device.live,
          device.reserved,
          old ? std::optional(old.mapped()) : std::nullopt,
          allocates ? std::optional(block) : std::nullopt};
}

MemoryLevel MemoryWalk::Apply(const profile::PoolEventRecord& event) {
  const uint32_t id = profile_.DeviceOfPool(event.pool);
  Device& device = devices_[id];
  device.reserved += event.reserved - std::exchange(reserved_by_pool_[event.pool], event.reserved);
  return {event.end, id, device.live, device.reserved};
}

}  // namespace tarn::report
