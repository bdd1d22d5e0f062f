#include "allocator/order/graphs/node_clocks.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace tarn {

bool Clock::Covers(const Clock& other) const {
  for (size_t chain = 0; chain < other.prefixes_.size(); ++chain) {
    if (other.prefixes_[chain] > (chain < prefixes_.size() ? prefixes_[chain] : 0)) return false;
  }
  return true;
}

void Clock::Join(const Clock& other) {
  prefixes_.resize(std::max(prefixes_.size(), other.prefixes_.size()));
  for (size_t chain = 0; chain < other.prefixes_.size(); ++chain) {
    prefixes_[chain] = std::max(prefixes_[chain], other.prefixes_[chain]);
  }
}

Result<Clock> NodeClocks::Of(Driver& driver, std::span<const NodeHandle> nodes) {
  // With a stack of its own, since a chain can be as long as the graph.
  struct Visit {
    NodeHandle node;
    std::optional<std::vector<NodeHandle>> dependencies;
  };
  std::vector<Visit> stack;
  for (const NodeHandle node : nodes) stack.push_back({node});
  while (!stack.empty()) {
    Visit& visit = stack.back();
    if (clocks_.contains(visit.node)) {
      stack.pop_back();
    } else if (visit.dependencies) {
      Append(visit.node, Joined(*visit.dependencies));
    } else {
      std::vector<NodeHandle> dependencies;
      TARN_RETURN_IF_ERROR(driver.Check(driver.NodeDependencies(visit.node, dependencies),
                                        "reading the captured graph"));
      visit.dependencies = dependencies;
      for (const NodeHandle node : dependencies) stack.push_back({node});
    }
  }
  return Joined(nodes);
}

Clock NodeClocks::Joined(std::span<const NodeHandle> known) const {
  Clock clock;
  for (const NodeHandle node : known) clock.Join(clocks_.at(node));
  return clock;
}

// The node extends the first chain that is all among its ancestors, or starts a new one.
void NodeClocks::Append(NodeHandle node, Clock ancestors) {
  std::vector<uint32_t>& prefixes = ancestors.prefixes_;
  prefixes.resize(chain_lengths_.size());
  const size_t chain =
      std::ranges::mismatch(prefixes, chain_lengths_, std::not_equal_to()).in1 - prefixes.begin();
  if (chain == chain_lengths_.size()) {
    chain_lengths_.push_back(0);
    prefixes.push_back(0);
  }
  prefixes[chain] = ++chain_lengths_[chain];
  clocks_.emplace(node, std::move(ancestors));
}

}  // namespace tarn
