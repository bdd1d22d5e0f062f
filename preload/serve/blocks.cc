#include "preload/serve/blocks.h"

#include <atomic>
#include <bit>

#include "preload/serve/contexts.h"
#include "preload/serve/ordered_pools.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

// Nothing for a claimed block, and for one that another adapter in the process made.
std::optional<Block> Decode(const tarnBlock& found) {
  const auto word = std::bit_cast<BlockWord>(found.word);
  const auto block = [&](Kind kind, CUdevice device, const Context* context) {
    const auto start = reinterpret_cast<CUdeviceptr>(found.ptr);
    return Block{start, found.size - word.padding, kind, device, context,
                 word,  found.is_on_host != 0};
  };
  if (word.claimed) return std::nullopt;
  if (found.pool == ExistingOrderedPool(found.device)) {
    return block(Kind::kOrdered, found.device, nullptr);
  }
  const Context* const owner = TheContexts().OwnerOf(found.pool);
  if (owner == nullptr) return std::nullopt;
  return block(found.device < 0 ? Kind::kPinned : Kind::kDevice, owner->device, owner);
}

tarnPointerInfo InfoOf(CUdeviceptr address) {
  tarnPointerInfo info{};
  if (StateOfTarn() == TarnState::kServing) {
    const std::shared_lock keep_contexts(context_end_mutex);
    Tarn().PointerGetInfoSized(reinterpret_cast<void*>(address), &info, sizeof(info));
  }
  return info;
}

}  // namespace

// A serial is never 0, and so neither is a word.
uint64_t NewBlockWord(size_t padding, unsigned pinned_flags) {
  constexpr uint64_t kSerials = (uint64_t{1} << 46) - 1;
  static constinit std::atomic<uint64_t> count{0};
  return std::bit_cast<uint64_t>(BlockWord{1 + count++ % kSerials, padding, pinned_flags});
}

Lookup LookUp(CUdeviceptr address) {
  static constexpr char kNeverRegistered = 0;
  tarnBlock found{};
  if (TarnMayHoldBlocks() && Tarn().BlockAround(reinterpret_cast<void*>(address), &found) != 0) {
    const std::optional<Block> block = Decode(found);
    return {block && address - block->start < block->size ? block : std::nullopt, address};
  }
  const tarnPointerInfo info = InfoOf(address);
  const bool cached = info.pool != nullptr && info.base == nullptr;
  return {std::nullopt, cached ? reinterpret_cast<CUdeviceptr>(&kNeverRegistered) : address};
}

bool InTarnsMemory(CUdeviceptr address) { return InfoOf(address).pool != nullptr; }

std::vector<CUdeviceptr> BlocksIn(tarnPool_t pool) {
  std::vector<CUdeviceptr> starts;
  const auto add = [](const tarnBlock* block, void* list) {
    static_cast<decltype(&starts)>(list)->push_back(reinterpret_cast<CUdeviceptr>(block->ptr));
  };
  if (pool != nullptr) Tarn().BlockForEach(pool, add, &starts);
  return starts;
}

std::optional<Block> ChangeBlock(CUdeviceptr start, const std::function<void(Block&)>& change) {
  for (tarnBlock found{}; Tarn().BlockAt(reinterpret_cast<void*>(start), &found) != 0;) {
    std::optional<Block> block = Decode(found);
    if (!block) break;
    change(*block);
    const auto changed = std::bit_cast<uint64_t>(block->word);
    if (Tarn().BlockSwapWord(found.ptr, found.word, changed) != 0) return block;
  }
  return std::nullopt;
}

std::optional<Block> Claim(CUdeviceptr start, CUmemorytype memory) {
  const std::optional<Block> changed = ChangeBlock(start, [memory](Block& block) {
    block.word.claimed = (block.kind == Kind::kPinned) == (memory == CU_MEMORYTYPE_HOST);
  });
  return changed && changed->word.claimed ? changed : std::nullopt;
}

void Unclaim(const Block& block) {
  BlockWord live = block.word;
  live.claimed = false;
  Tarn().BlockSwapWord(block.pointer(), std::bit_cast<uint64_t>(block.word),
                       std::bit_cast<uint64_t>(live));
}

}  // namespace tarn::preload
