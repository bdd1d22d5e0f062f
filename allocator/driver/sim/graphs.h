// The simulated driver's graphs and executables, and their claim on the memory that they use.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_GRAPHS_H_
#define TARN_ALLOCATOR_DRIVER_SIM_GRAPHS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "allocator/driver/sim/memory.h"
#include "allocator/driver/sim/recording.h"
#include "allocator/driver/sim/streams.h"
#include "allocator/driver/sim/violations.h"

namespace tarn::sim {

// Handles are never reissued, and every use of a dead one is a violation. Not thread-safe.
class Graphs {
 public:
  explicit Graphs(Violations& violations) : violations_(violations) {}

  std::shared_ptr<Recording> Begin(Family family);
  // Gives an ended capture's graph to the program.
  GraphHandle Publish(std::shared_ptr<Recording> recording);
  // A clone or, given a context, an executable.
  GraphHandle Copy(GraphHandle graph, std::optional<Context> context);
  void Destroy(GraphHandle graph);
  void DestroyExecutables(const Context& context);

  // These give null for a dead handle. The second also finds a graph that is being captured.
  std::shared_ptr<Recording> Find(GraphHandle graph);
  std::shared_ptr<Recording> FindRecording(GraphHandle graph);

  // A block has gone to the `capturing` stream or, if that is null, to a user outside any graph.
  // Within one graph, the nodes that use its bytes must come before that stream's next. Any other
  // graph that uses them can no longer be launched, unless both are of one family.
  void HandOut(Range range, const Footprint& footprint, const Stream* capturing);

  size_t size() const { return handles_.size(); }

  // Gives every node whose addresses are mapped the bytes that are behind them now.
  void Rebind(const Memory& memory);

 private:
  struct Entry {
    std::shared_ptr<Recording> recording;
    std::optional<Context> context;  // Of an executable.
  };

  Violations& violations_;
  std::map<GraphHandle, Entry> handles_;
  std::map<GraphHandle, std::weak_ptr<Recording>> recordings_;
  size_t sweep_at_ = 0;  // The size of `recordings_` at which its expired ones are dropped.
  // CUDA does not release the user objects of executables that end with their context.
  std::vector<std::shared_ptr<Recording>> stranded_;
  uint64_t last_number_ = 0;
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_GRAPHS_H_
