#include "pinned_stats.h"

#include <algorithm>
#include <utility>

namespace tarn::pytorch {
namespace {

// The two may peak at different times, as may the sizes whose peaks PyTorch adds up.
void Join(at::Stat& sum, const at::Stat& part) {
  sum.current += part.current;
  sum.peak += part.peak;
  sum.allocated += part.allocated;
  sum.freed += part.freed;
}

void Join(at::DurationStat& sum, const at::DurationStat& part) {
  sum.total += part.total;
  sum.count += part.count;
  sum.max = std::max(sum.max, part.max);
  if (sum.min == 0 || (part.min != 0 && part.min < sum.min)) sum.min = part.min;
}

}  // namespace

void PinnedStats::Add(size_t size) {
  state_.WithLock([&](State& state) {
    state.live_blocks.increase(1);
    state.live_bytes.increase(size);
  });
}

void PinnedStats::Remove(size_t size) {
  state_.WithLock([&](State& state) {
    state.live_blocks.decrease(1);
    state.live_bytes.decrease(size);
  });
}

void PinnedStats::Follow(tarnPool_t pool) {
  if (pool == nullptr) return;
  const std::lock_guard in_order(following_);
  tarnStats now{};
  Check(tarnPoolGetStats(pool, &now));
  state_.WithLock([&](State& state) {
    const tarnStats last = std::exchange(state.last, now);
    const uint64_t created = now.pages_created - last.pages_created;
    const uint64_t released = now.pages_released - last.pages_released;
    state.allocations.increase(created);
    state.allocations.decrease(released);
    const uint64_t highest = std::max(now.reserved_bytes, last.reserved_bytes);
    state.reserved_bytes.increase(highest - last.reserved_bytes);
    state.reserved_bytes.decrease(highest - now.reserved_bytes);
    // Tarn keeps only the total time, so each call counts with the mean.
    for (uint64_t i = 0; i < created + released; ++i) {
      const uint64_t microseconds = (now.driver_ns - last.driver_ns) / (created + released) / 1000;
      (i < created ? state.pinning : state.releasing).increase(static_cast<int64_t>(microseconds));
    }
  });
}

void PinnedStats::AddTo(at::HostStats& stats) {
  State state = state_.WithLock([](const State& all) { return all; });
  // A block is active until its copies have finished.
  const auto waiting = static_cast<int64_t>(state.last.pending_bytes + state.last.graph_bytes);
  at::Stat& active = state.live_bytes;
  active.current += waiting;
  active.freed = std::max<int64_t>(0, active.freed - waiting);
  active.peak = std::max(active.peak, active.current);
#if TARN_TORCH_SINCE(10)
  Join(stats.active_requests, state.live_blocks);
  Join(stats.active_bytes, active);
  Join(stats.allocations, state.allocations);
  Join(stats.allocated_bytes, state.reserved_bytes);
#else
  Join(stats.allocation, state.live_blocks);
  Join(stats.allocated_bytes, active);
  Join(stats.segment, state.allocations);
  Join(stats.reserved_bytes, state.reserved_bytes);
#endif
  Join(stats.host_alloc_time, state.pinning);
  Join(stats.host_free_time, state.releasing);
  stats.num_host_alloc += state.allocations.allocated;
  stats.num_host_free += state.allocations.freed;
}

void PinnedStats::ResetSums() {
  state_.WithLock([](State& state) {
    for (at::Stat* const stat : state.stats()) stat->reset_accumulated();
    state.pinning.reset_accumulated();
    state.releasing.reset_accumulated();
  });
}

void PinnedStats::ResetPeaks() {
  state_.WithLock([](State& state) {
    for (at::Stat* const stat : state.stats()) stat->reset_peak();
    state.pinning.reset_peak();
    state.releasing.reset_peak();
  });
}

}  // namespace tarn::pytorch
