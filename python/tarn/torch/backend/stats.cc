#include "stats.h"

#include <algorithm>

namespace tarn::pytorch {
namespace {

using c10::CachingAllocator::DurationStat;
using c10::CachingAllocator::Stat;
using c10::CachingAllocator::StatArray;

Stat Translate(const tarnCount& count) {
  return {.current = count.current,
          .peak = count.peak,
          .allocated = count.added,
          .freed = count.removed};
}

StatArray Translate(const tarnCount& all, const tarnCount& small, const tarnCount& large) {
  return {Translate(all), Translate(small), Translate(large)};
}

// As if `bytes` of what was removed were still there.
tarnCount StillHeld(tarnCount count, int64_t bytes) {
  count.current += bytes;
  count.peak = std::max(count.peak, count.current);
  count.removed = std::max<int64_t>(0, count.removed - bytes);
  return count;
}

// The two may peak at different times, as may the sizes whose peaks PyTorch adds up.
void Join(Stat& sum, const tarnCount& part) {
  sum.current += part.current;
  sum.peak += part.peak;
  sum.allocated += part.added;
  sum.freed += part.removed;
}

// PyTorch counts microseconds.
void Join(DurationStat& sum, const tarnPageTimes& part) {
  sum.total += part.total_ns / 1000;
  sum.count += part.pages;
  sum.max = std::max(sum.max, part.max_ns / 1000);
  const int64_t least = part.min_ns / 1000;
  if (sum.min == 0 || (least != 0 && least < sum.min)) sum.min = least;
}

}  // namespace

tarnTensorStats ReadTensorStats(int device) {
  tarnTensorStats stats;
  Check(tarnTensorGetStats(&stats, device));
  return stats;
}

void DescribeDevice(DeviceIndex device, int64_t waiting, caching::DeviceStats& stats) {
  const tarnTensorStats now = ReadTensorStats(device);
  stats.allocation = stats.active = Translate(now.all.blocks, now.small.blocks, now.large.blocks);
  stats.allocated_bytes = Translate(now.all.bytes, now.small.bytes, now.large.bytes);
  stats.requested_bytes = Translate(now.all.requested, now.small.requested, now.large.requested);
  stats.active_bytes = Translate(StillHeld(now.all.bytes, waiting), now.small.bytes,
                                 StillHeld(now.large.bytes, waiting));
  stats.reserved_bytes = Translate(now.reserved, now.small_reserved, now.large_reserved);
  stats.segment = Translate(now.pages, {}, now.pages);
  stats.num_device_alloc = now.pages.added;
  stats.num_device_free = now.pages.removed;
  stats.num_alloc_retries = now.retries;
  stats.num_ooms = now.failures;
}

void AddPinned(int64_t waiting, at::HostStats& stats) {
  const tarnTensorStats now = ReadTensorStats(kPinned);
  const tarnCount active = StillHeld(now.all.bytes, waiting);
#if TARN_TORCH_SINCE(10)
  Join(stats.active_requests, now.all.blocks);
  Join(stats.active_bytes, active);
  Join(stats.allocations, now.pages);
  Join(stats.allocated_bytes, now.reserved);
#else
  Join(stats.allocation, now.all.blocks);
  Join(stats.allocated_bytes, active);
  Join(stats.segment, now.pages);
  Join(stats.reserved_bytes, now.reserved);
#endif
  Join(stats.host_alloc_time, now.creating);
  Join(stats.host_free_time, now.releasing);
  stats.num_host_alloc += now.pages.added;
  stats.num_host_free += now.pages.removed;
}

}  // namespace tarn::pytorch
