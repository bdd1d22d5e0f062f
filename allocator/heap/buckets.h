// Free blocks by size: two-level segregated lists with bitmaps.
#ifndef TARN_ALLOCATOR_HEAP_BUCKETS_H_
#define TARN_ALLOCATOR_HEAP_BUCKETS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "allocator/heap/block.h"

namespace tarn {

// Each doubling of size is a level of 32 buckets, so the blocks of a bucket differ by at most 3%.
// Insert, Erase and Find take constant time.
class Buckets {
  static constexpr unsigned kPerLevel = 32;
  // Blocks of about 16 GiB and more share a bucket.
  static constexpr unsigned kLevels = 21;

 public:
  // Holds blocks of any size, which Find takes only when no other bucket can serve.
  static constexpr unsigned kLastResort = kLevels * kPerLevel - 1;

  static unsigned IndexOf(Bytes size) {
    const uint64_t units = size.count() / kAlignment.count();
    const auto shift = static_cast<unsigned>(std::bit_width(units | kPerLevel)) - 6;
    return std::min(shift * kPerLevel + static_cast<unsigned>(units >> shift), kLastResort - 1);
  }

  [[gnu::always_inline]] void Insert(Block* block, unsigned index) {
    Block* const next = heads_[index];
    block->bucket = static_cast<uint16_t>(index);
    block->previous = nullptr;
    block->next = next;
    (next != nullptr ? next : block)->previous = next != nullptr ? block : nullptr;
    heads_[index] = block;
    filled_[index / kPerLevel] |= 1U << index % kPerLevel;
    filled_levels_ |= 1U << index / kPerLevel;
  }

  [[gnu::always_inline]] void Erase(Block* block) {
    const unsigned index = block->bucket;
    if (block->next != nullptr) block->next->previous = block->previous;
    (block->previous != nullptr ? block->previous->next : heads_[index]) = block->next;
    const unsigned level = index / kPerLevel;
    filled_[level] &= ~(static_cast<uint32_t>(heads_[index] == nullptr) << index % kPerLevel);
    filled_levels_ &= ~(static_cast<uint32_t>(filled_[level] == 0) << level);
  }

  // A block of at least `size`, near the best fit, or null. Of the bucket that holds both smaller
  // and larger blocks it looks at `probes`.
  [[gnu::always_inline]] Block* Find(Bytes size, unsigned probes) const {
    const unsigned index = IndexOf(size);
    for (Block* block = heads_[index]; block != nullptr && probes-- > 0; block = block->next) {
      if (block->size >= size) return block;
    }
    unsigned level = index / kPerLevel;
    uint32_t larger = filled_[level] & (~1U << index % kPerLevel);
    if (larger == 0) {
      const uint32_t levels = filled_levels_ & (~1U << level);
      if (levels == 0) return nullptr;
      level = std::countr_zero(levels);
      larger = filled_[level];
    }
    Block* const block = heads_[level * kPerLevel + std::countr_zero(larger)];
    return block->size >= size ? block : nullptr;
  }

  Block* FindExactly(Bytes size) const {
    Block* block = heads_[IndexOf(size)];
    while (block != nullptr && block->size != size) block = block->next;
    return block;
  }

  // Calls `visit(Block&)` from the last bucket down to that of `smallest`, until it returns false.
  // Returns whether it never did.
  template <typename Visit>
  bool Descend(Bytes smallest, Visit visit) const {
    for (uint32_t levels = filled_levels_; levels != 0; levels ^= std::bit_floor(levels)) {
      const unsigned level = std::bit_width(levels) - 1;
      for (uint32_t filled = filled_[level]; filled != 0; filled ^= std::bit_floor(filled)) {
        const unsigned index = level * kPerLevel + std::bit_width(filled) - 1;
        if (index < IndexOf(smallest)) return true;
        for (Block* block = heads_[index]; block != nullptr; block = block->next) {
          if (!visit(*block)) return false;
        }
      }
    }
    return true;
  }

  Block* last_resort() const { return heads_[kLastResort]; }

 private:
  uint32_t filled_levels_ = 0;
  std::array<uint32_t, kLevels> filled_{};
  std::array<Block*, size_t{kLevels} * kPerLevel> heads_{};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_BUCKETS_H_
