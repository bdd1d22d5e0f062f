// The work that is queued and unfinished, and when it finishes.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_TIMELINE_H_
#define TARN_ALLOCATOR_DRIVER_SIM_TIMELINE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "allocator/driver/driver.h"
#include "allocator/driver/sim/footprint.h"
#include "allocator/driver/sim/frontier.h"
#include "allocator/driver/sim/sim_config.h"

namespace tarn::sim {

// Graphs of one family may share memory, and their user keeps their launches apart.
enum class Family : uint64_t { kNone };

struct Work {
  StreamId stream{};
  ContextHandle context{};
  Range range;  // Empty if it touches no memory.
  Footprint footprint;
  bool held = false;
  Family family = Family::kNone;  // Of the graph that it is a launched node of.
  std::function<void()> effect;   // If any, runs as the work finishes.
  Frontier after;                 // Set by Queue.
};

// Finished work is forgotten, so memory is bounded by the work in flight. Work finishes only after
// all that it is ordered after. Not thread-safe.
class Timeline {
 public:
  explicit Timeline(const SimConfig& config) : config_(config) {}

  // Orders `work` after `tail`, the end of its stream, and moves `tail` past it.
  void Queue(Work work, Frontier& tail);
  // Lifts the holds of one stream, or of all.
  void Release(std::optional<StreamId> stream);
  // Unfinished work keeps its physical bytes, but no longer counts as using these addresses.
  void Disown(Range range);

  // Forgets the context's work, which never has its effect.
  void Abandon(ContextHandle context);

  // These finish as much as holds allow, and nothing that was not asked for.
  void RunTo(const Frontier& point);
  void RunOldest(StreamId stream);
  void RunAll() { RunThrough(Ticket{queued_}); }

  bool Reached(const Frontier& point) const;
  void DropFinished(Frontier& point) const;

  const std::map<Ticket, Work>& unfinished() const { return unfinished_; }

 private:
  using Iterator = std::map<Ticket, Work>::iterator;

  Iterator Finish(Iterator work);
  bool CanFinish(const Work& work) const { return !work.held && Reached(work.after); }
  void RunThrough(Ticket last);
  void RunUnprompted();

  const SimConfig config_;
  // Work depends only on lower tickets, so one pass in this order finishes all that can finish.
  std::map<Ticket, Work> unfinished_;
  uint64_t queued_ = 0;
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_TIMELINE_H_
