// A device's figures, as PyTorch counts them.
#include <algorithm>
#include <utility>

#include "device_pool.h"

namespace tarn::pytorch {
namespace {

void Follow(Stat& stat, int64_t now) {
  now > stat.current ? stat.increase(now - stat.current) : stat.decrease(stat.current - now);
}

}  // namespace

void DevicePool::CountRetry() {
  state_.withLock([](State& state) { ++state.retries; });
}

void DevicePool::CountFailure() {
  state_.withLock([](State& state) { ++state.failures; });
}

size_t DevicePool::ReservedBytes() const {
  const Budget now = budget();
  return Read().reserved_bytes + now.segments + now.regions + now.foreign;
}

void DevicePool::NotePeak(State& state) const {
  const tarnStats now = Read();
  const bool has_peaked =
      std::exchange(state.default_peak, now.peak_reserved_bytes) < now.peak_reserved_bytes;
  const uint64_t highest = (has_peaked ? now.peak_reserved_bytes : now.reserved_bytes) +
                           state.budget.segments + state.budget.regions + state.budget.foreign;
  int64_t& peak = state.reserved_bytes[kAll].peak;
  peak = std::max(peak, static_cast<int64_t>(highest));
}

void DevicePool::Describe(caching::DeviceStats& stats) {
  const Counters::Totals live = live_.Read();
  stats.allocation = stats.active = live.blocks;
  stats.allocated_bytes = stats.active_bytes = live.bytes;
  stats.requested_bytes = live.requested_bytes;
  state_.withLock([&](State& state) {
    NotePeak(state);
    const tarnStats now = Read();
    const tarnStats segments = Read(state.segments);
    const tarnStats regions = Sum(state.regions);
    // The native allocator knows of segments that it has restored, and not of those that it has
    // freed.
    const int64_t in_private_pools =
        std::max(stats.reserved_bytes[kAll].current - state.region_segments,
                 static_cast<int64_t>(state.budget.segments + state.budget.foreign));
    // Tarn has one pool for all sizes. What small blocks do not occupy counts as the large pool's.
    const int64_t reserved =
        static_cast<int64_t>(now.reserved_bytes + regions.reserved_bytes) + in_private_pools;
    const int64_t small = std::min(reserved, live.bytes[kSmall].current);
    Follow(state.reserved_bytes[kAll], reserved);
    Follow(state.reserved_bytes[kSmall], small);
    Follow(state.reserved_bytes[kLarge], reserved - small);
    const uint64_t created = now.pages_created + segments.pages_created + regions.pages_created;
    const uint64_t released = now.pages_released + segments.pages_released + regions.pages_released;
    state.pages.increase(created - std::exchange(state.pages_created, created));
    state.pages.decrease(released - std::exchange(state.pages_released, released));

    for (const size_t type : {kAll, kLarge}) {
      Stat& active = stats.active_bytes[type];
      const auto waiting = static_cast<int64_t>(now.pending_bytes + regions.pending_bytes);
      active.current += waiting;
      active.freed = std::max<int64_t>(0, active.freed - waiting);
      active.peak = std::max(active.peak, active.current);
    }
    stats.reserved_bytes = state.reserved_bytes;
    stats.segment = {};
    stats.segment[kAll] = stats.segment[kLarge] = state.pages;
    stats.num_device_alloc = state.pages.allocated;
    stats.num_device_free = state.pages.freed;
    stats.num_alloc_retries = state.retries;
    stats.num_ooms = state.failures;
  });
}

void DevicePool::ResetPeaks() {
  live_.Reset(&Stat::reset_peak);
  state_.withLock([&](State& state) {
    if (const tarnPool_t pool = pool_.load()) Check(tarnPoolResetPeaks(pool));
    state.default_peak = 0;
    for (Stat& stat : state.reserved_bytes) stat.reset_peak();
    state.pages.reset_peak();
  });
}

void DevicePool::ResetSums() {
  live_.Reset(&Stat::reset_accumulated);
  state_.withLock([](State& state) {
    for (Stat& stat : state.reserved_bytes) stat.reset_accumulated();
    state.pages.reset_accumulated();
    state.retries = state.failures = 0;
  });
}

}  // namespace tarn::pytorch
