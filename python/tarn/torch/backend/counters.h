// PyTorch's counters of the live blocks on one device.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_COUNTERS_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_COUNTERS_H_

#include <atomic>
#include <cstdint>

#include "block.h"
#include "spin_locked.h"
#include "torch_api.h"

namespace tarn::pytorch {

using c10::CachingAllocator::Stat;
using c10::CachingAllocator::StatArray;

// The places in a StatArray.
constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
constexpr auto kSmall = static_cast<size_t>(c10::CachingAllocator::StatType::SMALL_POOL);
constexpr auto kLarge = static_cast<size_t>(c10::CachingAllocator::StatType::LARGE_POOL);

class Counters {
 public:
  struct Totals {
    StatArray blocks;
    StatArray bytes;
    StatArray requested_bytes;
  };

  void Add(const Block& block) {
    totals_.WithLock([&](Totals& totals) {
      Count<&Stat::increase>(block, totals);
      has_few_small_bytes_.store(totals.bytes[kSmall].current * 100 < totals.bytes[kAll].current,
                                 std::memory_order_relaxed);
    });
  }
  void Remove(const Block& block) {
    if (block.is_paused) return;
    totals_.WithLock([&](Totals& totals) { Count<&Stat::decrease>(block, totals); });
  }

  // Whether it is small, and small blocks held under 1% of the live bytes at the last Add.
  bool IsNegligible(const Block& block) const {
    return block.is_small() && has_few_small_bytes_.load(std::memory_order_relaxed);
  }

  Totals Read() {
    return totals_.WithLock([](const Totals& totals) { return totals; });
  }
  void Reset(void (Stat::*reset)()) {
    totals_.WithLock([&](Totals& totals) {
      for (StatArray* const stats : {&totals.blocks, &totals.bytes, &totals.requested_bytes}) {
        for (Stat& stat : *stats) (stat.*reset)();
      }
    });
  }

 private:
  template <void (Stat::*kChange)(size_t)>
  static void Count(const Block block, Totals& totals) {
    for (const size_t type : {kAll, block.is_small() ? kSmall : kLarge}) {
      (totals.blocks[type].*kChange)(1);
      (totals.bytes[type].*kChange)(block.size());
      (totals.requested_bytes[type].*kChange)(block.requested);
    }
  }

  std::atomic<bool> has_few_small_bytes_ = false;
  SpinLocked<Totals> totals_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_COUNTERS_H_
