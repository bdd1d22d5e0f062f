// Which nodes of a graph come before which.
#ifndef TARN_ALLOCATOR_ORDER_GRAPHS_NODE_CLOCKS_H_
#define TARN_ALLOCATOR_ORDER_GRAPHS_NODE_CLOCKS_H_

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "allocator/driver/driver.h"

namespace tarn {

// A set of nodes with all their ancestors. The graph is cut into chains of nodes that follow each
// other, and the set is a prefix of each chain.
class Clock {
 public:
  bool Covers(const Clock& other) const;
  void Join(const Clock& other);

 private:
  friend class NodeClocks;
  std::vector<uint32_t> prefixes_;
};

// It asks the driver about each node once. Not thread-safe.
class NodeClocks {
 public:
  Result<Clock> Of(Driver& driver, std::span<const NodeHandle> nodes);

 private:
  Clock Joined(std::span<const NodeHandle> known) const;
  void Append(NodeHandle node, Clock ancestors);

  std::unordered_map<NodeHandle, Clock> clocks_;
  std::vector<uint32_t> chain_lengths_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_GRAPHS_NODE_CLOCKS_H_
