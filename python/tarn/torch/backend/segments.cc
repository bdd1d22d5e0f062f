#include "segments.h"

#include <algorithm>
#include <map>
#include <span>

namespace tarn::pytorch {
namespace {

using caching::SegmentInfo;

struct Run {
  size_t start;
  size_t end;
};

size_t StartOf(const Block& block) { return reinterpret_cast<size_t>(block.address); }

// Those that the device's blocks touch, in whole pages and in order.
std::vector<Run> TouchedRuns(DeviceIndex device, std::span<const Block> live,
                             const caching::SnapshotInfo& snapshot) {
  constexpr size_t kPage = 2 << 20;
  struct Change {
    int touching = 0;
    int taken = 0;
  };
  std::map<size_t, Change> edges;
  const auto touch = [&](size_t start, size_t size) {
    ++edges[start / kPage * kPage].touching;
    --edges[(start + size + kPage - 1) / kPage * kPage].touching;
  };
  for (const Block& block : live) touch(StartOf(block), block.size());
  if (static_cast<size_t>(device) < snapshot.device_traces.size()) {
    for (const TraceEntry& entry : snapshot.device_traces[device]) {
      if (entry.action_ <= TraceEntry::FREE_COMPLETED) touch(entry.addr_, entry.size_);
    }
  }
  for (const SegmentInfo& segment : snapshot.segments) {
    if (segment.device != device) continue;
    ++edges[segment.address].taken;
    --edges[segment.address + segment.total_size].taken;
  }

  std::vector<Run> runs;
  Change depth;
  bool is_inside = false;
  for (const auto& [address, change] : edges) {
    if (is_inside) runs.back().end = address;
    depth = {depth.touching + change.touching, depth.taken + change.taken};
    const bool was_inside = std::exchange(is_inside, depth.touching > 0 && depth.taken == 0);
    if (is_inside && !was_inside) runs.push_back({address, address});
  }
  return runs;
}

SegmentInfo& BeginSegment(DeviceIndex device, size_t start, std::vector<SegmentInfo>& segments) {
  SegmentInfo& segment = segments.emplace_back();
  segment.device = device;
  segment.address = start;
  segment.is_large = true;
  return segment;
}

void ExtendIdle(SegmentInfo& segment, size_t end) {
  const size_t size = end - segment.address - segment.total_size;
  if (size != 0) segment.blocks.emplace_back().size = size;
  segment.total_size += size;
}

void Append(SegmentInfo& segment, const Block& block) {
  caching::BlockInfo& info = segment.blocks.emplace_back();
  info.size = block.size();
  info.requested_size = block.requested;
  info.allocated = info.active = true;
  info.context_when_allocated = block.context;
  segment.stream = block.stream;
  segment.total_size += block.size();
  segment.requested_size += block.requested;
  segment.active_size = segment.allocated_size += block.size();
}

// `live` is in order of address.
void AddForDevice(DeviceIndex device, std::span<const Block> live,
                  caching::SnapshotInfo& snapshot) {
  auto block = live.begin();
  for (const Run& run : TouchedRuns(device, live, snapshot)) {
    SegmentInfo* segment = &BeginSegment(device, run.start, snapshot.segments);
    for (; block != live.end() && StartOf(*block) < run.end; ++block) {
      // Another thread may have had it from a private pool's segment since that was listed.
      if (StartOf(*block) < run.start || StartOf(*block) + block->size() > run.end) continue;
      ExtendIdle(*segment, StartOf(*block));
      if (segment->allocated_size != 0 && segment->stream != block->stream) {
        segment = &BeginSegment(device, StartOf(*block), snapshot.segments);
      }
      Append(*segment, *block);
    }
    ExtendIdle(*segment, run.end);
  }
}

}  // namespace

void AddSegments(std::vector<Block> live, caching::SnapshotInfo& snapshot) {
  std::ranges::sort(live, {}, StartOf);
  std::map<DeviceIndex, std::vector<Block>> by_device;
  for (size_t device = 0; device < snapshot.device_traces.size(); ++device) {
    by_device.try_emplace(static_cast<DeviceIndex>(device));
    std::erase_if(snapshot.device_traces[device], [](const TraceEntry& entry) {
      return entry.action_ == TraceEntry::SEGMENT_ALLOC ||
             entry.action_ == TraceEntry::SEGMENT_FREE;
    });
  }
  for (const Block& block : live) by_device[block.device].push_back(block);
  for (const auto& [device, blocks] : by_device) AddForDevice(device, blocks, snapshot);
  std::ranges::sort(snapshot.segments, {}, [](const SegmentInfo& segment) {
    return std::pair(segment.device, segment.address);
  });
}

}  // namespace tarn::pytorch
