// The host's record of a piece of device memory.
#ifndef TARN_ALLOCATOR_HEAP_BLOCK_H_
#define TARN_ALLOCATOR_HEAP_BLOCK_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "allocator/base/label.h"
#include "allocator/base/units.h"
#include "allocator/heap/size_class.h"

namespace tarn {

// What cudaMalloc, PyTorch and CuPy give, and textures need.
inline constexpr Bytes kAlignment{512};

// A stretch of one stream's history. Bytes freed in an epoch are out of use once it completes.
enum class Epoch : uint64_t {};

// The epoch of bytes that no queued work uses.
inline constexpr Epoch kSettled{0};

// What an adapter keeps with a block. Zero is none.
enum class Word : uint64_t {};

constexpr bool HasMark(Word word, Word mark) {
  return (static_cast<uint64_t>(word) & static_cast<uint64_t>(mark)) != 0;
}

// Free bytes on their way from one heap to another.
struct Extent {
  Range range;
  RegionId region{};
  Epoch epoch = kSettled;
};

inline Bytes TotalSize(const std::vector<Extent>& extents) {
  Bytes size;
  for (const Extent& extent : extents) size += extent.range.size;
  return size;
}

struct Block {
  enum class State : uint8_t {
    kFree,
    kLive,
    kEdge,  // Has no size, and marks where a run of the heap's addresses starts or ends.
  };

  Range range() const { return {start, size}; }
  Address end() const { return start + size; }
  bool is_free() const { return state == State::kFree; }

  // The bytes at the end of a free block whose last use was no later than `horizon`.
  Bytes TailUpTo(Epoch horizon) const {
    if (epoch <= horizon) return size;
    return cold_epoch <= horizon ? cold : Bytes();
  }

  Address start;
  Bytes size;
  Block* below = nullptr;  // The neighbours in address order.
  Block* above = nullptr;
  Block* next = nullptr;  // In its bucket while free, or in a queue while dropped.
  Block* previous = nullptr;
  Epoch epoch = kSettled;  // Of the latest use before the present owner's.
  RegionId region{};
  uint16_t bucket = 0;
  State state = State::kEdge;

  // While live, if its entry in a BlockTable says that it has them.
  Label label{};
  Word word{};

  // While free: the last `cold` bytes were last used in `cold_epoch`. Without this, a stream that
  // keeps reusing the front of a large block would keep all of it from other streams.
  Bytes cold;
  Epoch cold_epoch = kSettled;
};

// Recycles Block records, so that splitting and merging do not call `new`.
class BlockSlab {
 public:
  // The record keeps the values that it last had.
  Block* New() {
    if (spare_ == nullptr) [[unlikely]]
      Refill();
    return std::exchange(spare_, spare_->next);
  }
  void Delete(Block* block) { block->next = std::exchange(spare_, block); }

  // Every record, in use or not. Chunks are only ever added.
  const std::vector<std::vector<Block>>& chunks() const { return chunks_; }

 private:
  [[gnu::noinline]] void Refill() {
    const size_t count = size_t{16} << std::min<size_t>(chunks_.size(), 5);
    for (Block& block : chunks_.emplace_back(count)) Delete(&block);
  }

  Block* spare_ = nullptr;
  std::vector<std::vector<Block>> chunks_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_BLOCK_H_
