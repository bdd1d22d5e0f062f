// Live blocks by address.
#ifndef TARN_ALLOCATOR_HEAP_BLOCK_TABLE_H_
#define TARN_ALLOCATOR_HEAP_BLOCK_TABLE_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "allocator/heap/block.h"

namespace tarn {

// A hash table with linear probing. An entry has all that a block's reuse needs to know, because
// among many blocks each further read from memory costs more than the rest of the call. The table
// stays sparse, since a collision costs a mispredicted branch.
class BlockTable {
 public:
  struct alignas(32) Entry {
    Bytes requested() const { return Bytes(requested_count); }
    Label label() const { return labelled ? block->label : Label(); }
    Word word() const { return labelled ? block->word : Word(); }

    Address start;  // Null in an empty slot.
    Block* block = nullptr;
    Epoch last_use = kSettled;  // Before the present owner's. It supersedes the block's epoch.
    uint64_t requested_count : 62 = 0;
    bool labelled : 1 = false;  // Whether the block has a label or a word.
    bool annotated : 1 = false;
  };

  bool full() const { return count_ == capacity_; }
  size_t capacity() const { return capacity_; }
  // Grows a full table, and shrinks one that is nearly empty. Nothing else allocates.
  void Refit();

  // Requires that the table is not full. Erase and Refit move other entries.
  [[gnu::always_inline]] Entry& Insert(Address start, Block* block, Epoch last_use, Bytes requested,
                                       Label label, Word word = {}) {
    const bool labelled = label != Label() || word != Word();
    ++count_;
    // Field by field, since GCC would build a whole entry on the stack and stall on copying it.
    Entry& entry = Vacancy(start);
    entry.start = start;
    entry.block = block;
    entry.last_use = last_use;
    entry.requested_count = requested.count();
    entry.labelled = labelled;
    entry.annotated = false;
    if (labelled) {
      block->label = label;
      block->word = word;
    }
    return entry;
  }

  // Null if no block starts there.
  Entry* Find(Address start) {
    for (size_t index = Home(start); slots_[index].start; index = Next(index)) {
      if (slots_[index].start == start) [[likely]]
        return &slots_[index];
    }
    return nullptr;
  }

  [[gnu::always_inline]] void Erase(Entry* entry) {
    // Later entries of the cluster close the hole, unless that puts them before their homes.
    size_t hole = entry - slots_.data();
    for (size_t index = Next(hole); slots_[index].start; index = Next(index)) {
      if (Distance(Home(slots_[index].start), index) < Distance(hole, index)) continue;
      slots_[hole] = slots_[index];
      hole = index;
    }
    slots_[hole].start = Address();
    --count_;
  }

  size_t size() const { return count_; }

  // Calls `visit(const Entry&)`.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Entry& entry : slots_) {
      if (entry.start) visit(entry);
    }
  }

 private:
  static constexpr size_t kFirstSize = 64;
  // A table past a megabyte is worth keeping smaller.
  static constexpr size_t CapacityOf(size_t slots) { return slots / (slots <= 1 << 15 ? 8 : 4); }

  // With one multiplication, equal blocks side by side would for some sizes make long clusters.
  size_t Home(Address start) const {
    constexpr uint64_t kGolden = 0x9E3779B97F4A7C15U;
    const uint64_t product = start.value() * kGolden;
    return (product ^ product >> 32) * kGolden >> shift_;
  }
  size_t Next(size_t index) const { return (index + 1) & mask_; }
  size_t Distance(size_t from, size_t to) const { return (to - from) & mask_; }
  Entry& Vacancy(Address start) {
    size_t index = Home(start);
    while (slots_[index].start) index = Next(index);
    return slots_[index];
  }

  std::vector<Entry> slots_ = std::vector<Entry>(kFirstSize);
  size_t mask_ = kFirstSize - 1;
  unsigned shift_ = 64 - std::countr_zero(kFirstSize);
  size_t count_ = 0;
  size_t capacity_ = CapacityOf(kFirstSize);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_BLOCK_TABLE_H_
