#include "ledger.h"

#include <algorithm>
#include <utility>

namespace tarn::pytorch {

using c10::CachingAllocator::Stat;
using c10::CachingAllocator::StatType;

[[gnu::always_inline]] inline void Ledger::State::Count(const Block& block,
                                                        void (Stat::*change)(size_t)) {
  Totals& device = totals[block.stream.device];
  const StatType kind = block.is_small() ? StatType::SMALL_POOL : StatType::LARGE_POOL;
  for (const StatType type : {StatType::AGGREGATE, kind}) {
    const auto index = static_cast<size_t>(type);
    (device.blocks[index].*change)(1);
    (device.bytes[index].*change)(block.size());
    (device.requested_bytes[index].*change)(block.requested);
  }
}

void Ledger::Add(std::unique_ptr<Block> block) {
  state_.withLock([&](State& state) {
    state.Count(*block, &Stat::increase);
    const DeviceIndex device = block->stream.device;
    const auto live = [&](StatType type) {
      return state.totals[device].bytes[static_cast<size_t>(type)].current;
    };
    has_few_small_bytes_[device].store(
        live(StatType::SMALL_POOL) * kNegligibleDivisor < live(StatType::AGGREGATE),
        std::memory_order_relaxed);
    const void* const address = block->address;
    state.blocks.emplace(address, std::move(block));
  });
}

std::unique_ptr<Block> Ledger::Remove(void* address) {
  return state_.withLock([&](State& state) -> std::unique_ptr<Block> {
    const auto found = state.blocks.find(address);
    if (found == state.blocks.end()) return nullptr;
    std::unique_ptr<Block> block = std::move(found->second);
    state.blocks.erase(found);
    state.Count(*block, &Stat::decrease);
    return block;
  });
}

std::optional<Block> Ledger::Find(const void* address) const {
  return state_.withLock([&](const State& state) {
    const auto found = state.blocks.find(address);
    return found != state.blocks.end() ? std::optional(*found->second) : std::nullopt;
  });
}

std::vector<Block> Ledger::List(const std::function<bool(const Block&)>& is_wanted) const {
  return state_.withLock([&](const State& state) {
    std::vector<Block> blocks;
    for (const auto& [address, block] : state.blocks) {
      if (is_wanted(*block)) blocks.push_back(*block);
    }
    return blocks;
  });
}

Block::Owner Ledger::AddUse(void* address, const Stream& stream) {
  return state_.withLock([&](State& state) {
    const auto found = state.blocks.find(address);
    TORCH_CHECK(found != state.blocks.end(), "invalid device pointer: ", address);
    Block& block = *found->second;
    if (stream != block.stream && std::ranges::count(block.uses, stream) == 0) {
      block.uses.push_back(stream);
    }
    return block.owner;
  });
}

Ledger::Totals Ledger::Read(DeviceIndex device) const {
  return state_.withLock([&](const State& state) { return state.totals.at(device); });
}

void Ledger::Reset(DeviceIndex device, void (Stat::*reset)()) {
  state_.withLock([&](State& state) {
    Totals& totals = state.totals.at(device);
    for (auto* const stats : {&totals.blocks, &totals.bytes, &totals.requested_bytes}) {
      for (Stat& stat : *stats) (stat.*reset)();
    }
  });
}

}  // namespace tarn::pytorch
