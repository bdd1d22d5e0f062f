// The figures of pinned memory, as PyTorch counts them.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_PINNED_STATS_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_PINNED_STATS_H_

#include <ATen/core/CachingHostAllocator.h>

#include <array>
#include <mutex>

#include "spin_locked.h"
#include "torch_api.h"

namespace tarn::pytorch {

class PinnedStats {
 public:
  void Add(size_t size);
  void Remove(size_t size);

  // Counts what `pool`, which may be null, has pinned and released since the last call. That is
  // exact if it has done only one of the two, so a trim has a call before it and one after.
  void Follow(tarnPool_t pool);

  // `stats` has the native allocator's figures.
  void AddTo(at::HostStats& stats);
  void ResetSums();
  void ResetPeaks();

 private:
  struct State {
    std::array<at::Stat*, 4> stats() {
      return {&live_blocks, &live_bytes, &allocations, &reserved_bytes};
    }

    at::Stat live_blocks;
    at::Stat live_bytes;
    at::Stat allocations;  // The driver's.
    at::Stat reserved_bytes;
    at::DurationStat pinning;
    at::DurationStat releasing;
    tarnStats last{};
  };

  std::mutex following_;  // Keeps readings of the pool in order.
  SpinLocked<State> state_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_PINNED_STATS_H_
