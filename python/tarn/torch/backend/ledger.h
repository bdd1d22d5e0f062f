// The live blocks, and PyTorch's counters of them.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_LEDGER_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_LEDGER_H_

#include <c10/util/flat_hash_map.h>

#include <array>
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

  Totals Read(DeviceIndex device) const;
  void Reset(DeviceIndex device, void (c10::CachingAllocator::Stat::*reset)());

 private:
  struct State {
    void Count(const Block& block, void (c10::CachingAllocator::Stat::*change)(size_t));

    // By pointer, since the table moves its values about.
    ska::flat_hash_map<const void*, std::unique_ptr<Block>> blocks;
    std::array<Totals, C10_COMPILE_TIME_MAX_GPUS> totals;
  };

  c10::Synchronized<State> state_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_LEDGER_H_
