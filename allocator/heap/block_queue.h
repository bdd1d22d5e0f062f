// Blocks in the order of their arrival.
#ifndef TARN_ALLOCATOR_HEAP_BLOCK_QUEUE_H_
#define TARN_ALLOCATOR_HEAP_BLOCK_QUEUE_H_

#include <utility>

#include "allocator/heap/block.h"

namespace tarn {

// It links the blocks' own records, so a push cannot fail. To their heap they are still live.
class BlockQueue {
 public:
  // Both are null if it is empty.
  const Block* front() const { return front_; }
  const Block* back() const { return front_ != nullptr ? back_ : nullptr; }
  Bytes bytes() const { return bytes_; }

  void Push(Block* block) {
    block->next = nullptr;
    (front_ == nullptr ? front_ : back_->next) = block;
    back_ = block;
    bytes_ += block->size;
  }
  Block* Pop() {
    bytes_ -= front_->size;
    return std::exchange(front_, front_->next);
  }

 private:
  Block* front_ = nullptr;
  Block* back_ = nullptr;
  Bytes bytes_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_BLOCK_QUEUE_H_
