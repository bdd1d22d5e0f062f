// Live blocks by address.
#ifndef TARN_ALLOCATOR_HEAP_BLOCK_TABLE_H_
#define TARN_ALLOCATOR_HEAP_BLOCK_TABLE_H_

#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "allocator/heap/block.h"

namespace tarn {

// A hash table chained through the blocks themselves. It stays sparse, since a chain of two costs
// a mispredicted branch.
class BlockTable {
 public:
  void Insert(Block* block) {
    if (++count_ > capacity_) [[unlikely]]
      Grow();
    Link(block);
  }

  // The link that points to the block starting at `start`, or to null if there is none.
  Block** Find(Address start) {
    Block** link = &chains_[Index(start)];
    while (*link != nullptr && (*link)->start != start) link = &(*link)->next;
    return link;
  }

  void Erase(Block** link) {
    *link = (*link)->next;
    --count_;
  }

  size_t size() const { return count_; }

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Block* block : chains_) {
      for (; block != nullptr; block = block->next) visit(*block);
    }
  }

 private:
  static constexpr size_t kFirstSize = 64;
  static constexpr size_t kChainsPerBlock = 4;

  size_t Index(Address start) const { return start.value() * 0x9E3779B97F4A7C15U >> shift_; }
  void Link(Block* block) { block->next = std::exchange(chains_[Index(block->start)], block); }

  [[gnu::noinline]] void Grow() {
    const std::vector<Block*> old = std::exchange(chains_, std::vector<Block*>(chains_.size() * 2));
    --shift_;
    capacity_ *= 2;
    for (Block* block : old) {
      while (block != nullptr) Link(std::exchange(block, block->next));
    }
  }

  std::vector<Block*> chains_ = std::vector<Block*>(kFirstSize);
  unsigned shift_ = 64 - std::countr_zero(kFirstSize);
  size_t count_ = 0;
  size_t capacity_ = kFirstSize / kChainsPerBlock;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_BLOCK_TABLE_H_
