// Questions about all live blocks or all streams.
#ifndef TARN_ALLOCATOR_POOL_CALLS_INVENTORY_H_
#define TARN_ALLOCATOR_POOL_CALLS_INVENTORY_H_

#include <optional>
#include <string>
#include <vector>

#include "allocator/pool/calls/shared_state.h"
#include "allocator/profile/memory_map.h"
#include "allocator/profile/profiler.h"
#include "allocator/profile/stats.h"

namespace tarn {

struct LiveBlock {
  Pool* pool = nullptr;  // That the program named.
  Range span;            // With its guard bytes and padding.
  Range bytes;           // As its owner knows it.
  Word word{};
  StreamHandle stream{};
  DeviceId device{};
  bool is_on_host = false;
};

// Under the lock of `shard`, which has `cache`.
inline LiveBlock DescribeLive(Shard& shard, const Cache& cache, const Cache::LiveEntry& entry) {
  const Bytes front = cache.traits().is_guarded ? Guards::kFront : Bytes();
  return {cache.traits().shown(),
          entry.block->range(),
          {entry.start + front, entry.requested()},
          entry.word(),
          shard.handle().load(std::memory_order_relaxed),
          cache.traits().device,
          cache.traits().is_on_host};
}

// The live block whose span has `address`.
std::optional<LiveBlock> BlockAround(SharedState& shared, Address address);
// The same. With no such block, only the pool is set, if one has the address.
LiveBlock FindBlock(SharedState& shared, Address address);

// As they were reported when they were allocated.
std::vector<BlockInfo> LiveBlocks(SharedState& shared, Pool& pool);

// Those of `pool`, or of every pool if it is null, that have a word.
std::vector<LiveBlock> BlocksWithWords(SharedState& shared, const Pool* pool);

// Of the pools whose memory is where that of `first` is. `context` is there, unless that is the
// host.
MemoryMap MapMemory(SharedState& shared, Pool& first, const Context& context);

// Every stream's counters, with the name and times that `profiler` has for it.
std::vector<StreamStats> StreamRows(SharedState& shared, Profiler& profiler);

// The live blocks of pools in debug mode, by tag. Empty if there are none.
std::string ReportLeaks(SharedState& shared);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_INVENTORY_H_
