// Tarn's blocks as the driver would describe them. Tarn has the only table of them: a block's pool
// gives its kind and context, and its word holds the rest. Thread-safe.
#ifndef TARN_PRELOAD_SERVE_BLOCKS_H_
#define TARN_PRELOAD_SERVE_BLOCKS_H_

#include <cuda.h>
#include <tarn/common.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace tarn::preload {

struct Context;

enum class Kind : uint8_t {
  kDevice,   // From cuMemAlloc or cuMemAllocPitch.
  kOrdered,  // From cuMemAllocAsync. It alone outlives its context.
  kPinned,
};

struct BlockWord {
  uint64_t serial : 46;
  uint64_t padding : 12;  // What the hooks added to the size that the program asked for.
  uint64_t pinned_flags : 2;
  uint64_t sync_memops : 1;
  uint64_t exported : 1;  // By cuIpcGetMemHandle.
  uint64_t claimed : 1;   // By a free that is under way. The block then counts as gone.
  uint64_t reserved : 1;  // Only a tensor's word has the top bit set.
};

struct Block {
  void* pointer() const { return reinterpret_cast<void*>(start); }
  // Far above the driver's. Registration caches tell a reused address by its new id.
  uint64_t buffer_id() const { return (uint64_t{1} << 48) + word.serial; }

  CUdeviceptr start = 0;
  size_t size = 0;  // As the program asked.
  Kind kind = Kind::kDevice;
  CUdevice device = 0;
  const Context* context = nullptr;  // Null for kOrdered.
  BlockWord word{};
  bool is_on_host = false;  // As a block of any kind is after it has overflowed.
};

uint64_t NewBlockWord(size_t padding, unsigned pinned_flags);

struct Lookup {
  std::optional<Block> block;  // The live one from the hooks that holds the address.
  // The address to ask the driver about. Where Tarn caches the memory, it is one that the driver
  // does not know, as it would not know a freed one.
  CUdeviceptr for_driver;
};
Lookup LookUp(CUdeviceptr address);

// Whether the address is in any of Tarn's pools, live or not.
bool InTarnsMemory(CUdeviceptr address);
// Where its live blocks start. A null pool has none.
std::vector<CUdeviceptr> BlocksIn(tarnPool_t pool);

// Atomically changes the word of the live block that starts at the address, and returns the block.
std::optional<Block> ChangeBlock(CUdeviceptr start, const std::function<void(Block&)>& change);
// Of several frees of a block, one gets it, and only if it is in the memory named.
std::optional<Block> Claim(CUdeviceptr start, CUmemorytype memory);
void Unclaim(const Block& block);

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_SERVE_BLOCKS_H_
