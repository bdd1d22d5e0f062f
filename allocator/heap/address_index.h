// Live blocks in address order, for finding the one that holds an address.
#ifndef TARN_ALLOCATOR_HEAP_ADDRESS_INDEX_H_
#define TARN_ALLOCATOR_HEAP_ADDRESS_INDEX_H_

#include <iterator>
#include <set>

#include "allocator/heap/block_table.h"

namespace tarn {

// It would double the cost of a cache hit, so a cache has one only while it is being asked. It is
// built a few blocks at a time, so that no lock is held for long.
class AddressIndex {
 public:
  void Insert(Address start) {
    starts_.insert(start);
    ++inserts_since_use_;
  }
  void Erase(Address start) { starts_.erase(start); }
  // Whether keeping it has cost more than building it again would.
  bool is_stale() const { return inserts_since_use_ > starts_.size() + 4096; }

  // Adds some of the blocks that were live before it began. False once it has them all.
  bool Extend(const BlockSlab& records, BlockTable& live) {
    inserts_since_use_ = 0;
    if (chunks_read_ == records.chunks().size()) return false;
    for (const Block& record : records.chunks()[chunks_read_++]) {
      if (record.start && live.Find(record.start) != nullptr) starts_.insert(record.start);
    }
    return true;
  }

  // The last start that is not after `address`, or null.
  Address Before(Address address) const {
    const auto after = starts_.upper_bound(address);
    return after != starts_.begin() ? *std::prev(after) : Address();
  }

 private:
  std::set<Address> starts_;
  size_t chunks_read_ = 0;
  size_t inserts_since_use_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_HEAP_ADDRESS_INDEX_H_
