// The nodes and edges that one capture made.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_RECORDING_H_
#define TARN_ALLOCATOR_DRIVER_SIM_RECORDING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/driver/sim/timeline.h"

namespace tarn::sim {

// Makes a piece of work's effect from the extents of its range, in the order of their addresses.
using Prepare = std::function<std::function<void()>(std::vector<Extent>)>;

// Owned together by the capturing streams, then by the graph, its clones, its executables and
// their unfinished launches: so it ends when CUDA would release the graph's user objects.
class Recording {
 public:
  struct Node {
    Work work;
    std::vector<NodeHandle> dependencies;
    Prepare prepare;  // May be empty.
  };

  // `number` is both the capture's id and its graph's handle.
  Recording(uint64_t number, Family family) : number_(number), family_(family) {}
  ~Recording() {
    for (const auto& [gone, argument] : notices_) gone(argument);
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  static GraphHandle GraphOf(NodeHandle node) {
    return GraphHandle{static_cast<uintptr_t>(node) >> kIndexBits};
  }

  uint64_t number() const { return number_; }
  Family family() const { return family_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  std::vector<Node>& nodes() { return nodes_; }

  NodeHandle Add(Work work, std::vector<NodeHandle> dependencies, Prepare prepare) {
    nodes_.push_back({std::move(work), std::move(dependencies), std::move(prepare)});
    return NodeHandle{number_ << kIndexBits | (nodes_.size() - 1)};
  }

  const std::vector<NodeHandle>& Dependencies(NodeHandle node) const {
    return nodes_.at(IndexOf(node)).dependencies;
  }

  // For each node, whether it is in `frontier` or comes before one that is.
  std::vector<bool> Ancestors(const std::vector<NodeHandle>& frontier) const {
    std::vector<bool> reached(nodes_.size());
    for (const NodeHandle node : frontier) reached[IndexOf(node)] = true;
    for (size_t i = nodes_.size(); i-- > 0;) {
      if (!reached[i]) continue;
      for (const NodeHandle node : nodes_[i].dependencies) reached[IndexOf(node)] = true;
    }
    return reached;
  }

  void NotifyWhenGone(void (*gone)(void*), void* argument) {
    notices_.emplace_back(gone, argument);
  }

  StreamId origin{};
  bool invalidated = false;
  bool ended = false;
  std::string theft;  // The violation that a launch would be, if any.

 private:
  static constexpr int kIndexBits = 24;

  static size_t IndexOf(NodeHandle node) {
    return static_cast<uintptr_t>(node) & ((uintptr_t{1} << kIndexBits) - 1);
  }

  const uint64_t number_;
  const Family family_;
  std::vector<Node> nodes_;  // Each depends only on earlier ones.
  std::vector<std::pair<void (*)(void*), void*>> notices_;
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_RECORDING_H_
