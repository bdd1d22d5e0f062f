// Small freed blocks that wait, unmerged, for the next request of their size.
#ifndef TARN_ALLOCATOR_HEAP_SHELF_H_
#define TARN_ALLOCATOR_HEAP_SHELF_H_

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "allocator/heap/block.h"

namespace tarn {

// A stack for each size. A block that passes through it is neither merged nor split, and its record
// is not read. To its heap, the block is still live. Not thread-safe.
//
// Invariant: size() counts the items, and bytes() is the sum of their sizes.
class Shelf {
 public:
  // Larger blocks would pin enough of a heap to change where the large ones go.
  static constexpr Bytes kLargest = KiB(64);

  struct Item {
    Address start;
    Block* block = nullptr;
    Epoch epoch = kSettled;  // Of its last use.
  };

  Bytes bytes() const { return bytes_; }
  size_t size() const { return size_; }

  bool has_room() const { return size_ < nodes_.capacity(); }
  // Nothing else allocates, so that a free cannot fail.
  void Reserve(size_t items) { nodes_.reserve(items); }

  // Sizes are positive multiples of kAlignment.

  // Requires has_room(), and that `size` is at most kLargest.
  void Put(Bytes size, const Item& item) {
    if (spare_ == kNone) [[unlikely]]
      AddNode();
    Move(spare_, tops_[StackOf(size)]).item = item;
    bytes_ += size;
    ++size_;
  }
  bool Has(Bytes size) const {
    return size_ != 0 && size <= kLargest && tops_[StackOf(size)] != kNone;
  }
  // Requires Has(size).
  Item Take(Bytes size) {
    bytes_ -= size;
    --size_;
    return Move(tops_[StackOf(size)], spare_).item;
  }

  // Takes every item, and calls `visit(const Item&)` on it.
  template <typename Visit>
  void Clear(Visit visit) {
    for (Bytes size = kAlignment; size_ != 0; size += kAlignment) {
      while (Has(size)) visit(Take(size));
    }
  }

 private:
  using Link = uint32_t;  // One more than an index of `nodes_`.
  static constexpr Link kNone = 0;

  struct Node {
    Item item;
    Link next = kNone;
  };

  static size_t StackOf(Bytes size) { return size.count() / kAlignment.count() - 1; }
  Node& Move(Link& from, Link& to) {
    const Link link = from;
    Node& node = nodes_[link - 1];
    from = std::exchange(node.next, std::exchange(to, link));
    return node;
  }
  [[gnu::noinline]] void AddNode() {
    nodes_.emplace_back();
    spare_ = static_cast<Link>(nodes_.size());
  }

  std::vector<Node> nodes_;
  Bytes bytes_;
  size_t size_ = 0;
  Link spare_ = kNone;
  std::array<Link, kLargest.count() / kAlignment.count()> tops_{};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_SHELF_H_
