// Remembers where in the forward pass each of autograd's nodes was made.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_NODE_ORIGINS_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_NODE_ORIGINS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "call_sites.h"
#include "spin_locked.h"

namespace tarn::pytorch {

// Either may be missing.
struct Origin {
  tarnSite site = 0;
  const std::string* module = nullptr;
};

// PyTorch numbers nodes in sequence on each thread. New ones replace old ones here, since nothing
// says when a graph has gone. Thread-safe.
class NodeOrigins {
 public:
  // For the numbers in [begin, end).
  void Add(uint64_t thread, uint64_t begin, uint64_t end, Origin origin) {
    if (begin >= end) return;
    nodes_.WithLock([&](std::vector<Node>& nodes) {
      nodes.resize(kNodesKept);
      for (uint64_t number = begin; number != end; ++number) {
        nodes[Key(thread, number) % kNodesKept] = {Key(thread, number), origin};
      }
    });
  }

  Origin Find(uint64_t thread, uint64_t number) {
    return nodes_.WithLock([key = Key(thread, number)](const std::vector<Node>& nodes) {
      const bool is_kept = !nodes.empty() && nodes[key % kNodesKept].key == key;
      return is_kept ? nodes[key % kNodesKept].origin : Origin();
    });
  }

 private:
  struct Node {
    uint64_t key = 0;
    Origin origin;
  };

  // A model of a hundred layers makes about 20,000 in a step.
  static constexpr size_t kNodesKept = size_t{1} << 18;

  // Each thread's numbers start far from the others'.
  static uint64_t Key(uint64_t thread, uint64_t number) {
    return thread * 0x9E3779B97F4A7C15 + number;
  }

  SpinLocked<std::vector<Node>> nodes_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_NODE_ORIGINS_H_
