// The live blocks, and PyTorch's counters of them.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_LEDGER_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_LEDGER_H_

#include <c10/util/flat_hash_map.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "block.h"
#include "torch_api.h"

namespace tarn::pytorch {

class Ledger {
 public:
  // Each has a figure for all blocks, the small ones and the large ones.
  struct Totals {
    c10::CachingAllocator::StatArray blocks;
    c10::CachingAllocator::StatArray bytes;
    c10::CachingAllocator::StatArray requested_bytes;
  };

  void Add(std::unique_ptr<Block> block);
  // Null if there is no such block.
  std::unique_ptr<Block> Remove(void* address);
  std::optional<Block> Find(const void* address) const;
  std::vector<Block> List(const std::function<bool(const Block&)>& is_wanted) const;

  // Returns the owner of the block, which has to be live.
  Block::Owner AddUse(void* address, const Stream& stream);

  // Whether it is small, and small blocks held under 1% of its device's live bytes at the last Add.
  bool IsNegligible(const Block& block) const {
    return block.is_small() &&
           has_few_small_bytes_[block.stream.device].load(std::memory_order_relaxed);
  }

  Totals Read(DeviceIndex device) const;
  void Reset(DeviceIndex device, void (c10::CachingAllocator::Stat::*reset)());

 private:
  struct State {
    void Count(const Block& block, void (c10::CachingAllocator::Stat::*change)(size_t));

    // By pointer, since the table moves its values about.
    ska::flat_hash_map<const void*, std::unique_ptr<Block>> blocks;
    std::array<Totals, C10_COMPILE_TIME_MAX_GPUS> totals;
  };

  static constexpr int64_t kNegligibleDivisor = 100;

  c10::Synchronized<State> state_;
  std::array<std::atomic<bool>, C10_COMPILE_TIME_MAX_GPUS> has_few_small_bytes_{};
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_LEDGER_H_
