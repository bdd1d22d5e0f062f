// Translates between PyTorch's memory history and Tarn's history of tensors. The native allocator
// records the blocks of private pools.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_HISTORY_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_HISTORY_H_

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "block.h"
#include "torch_api.h"

namespace tarn::pytorch {

class History {
 public:
  struct Settings {
    caching::CreateContextFn gather = nullptr;
    caching::RecordContext when = caching::RecordContext::NEVER;
    size_t most_entries = 0;  // For each device.
    std::set<TraceEntry::Action> skipped;
  };

  explicit History(CUDAAllocator& native) : native_(native) {}

  // No settings turn it off and clear it.
  void Configure(std::optional<Settings> settings, bool clear);
  void Attach(caching::AllocatorTraceTracker tracker);
  bool has_trackers() const {
    return state_.withLock([](const State& state) { return !state.trackers.empty(); });
  }

  // If not, a note is empty and no tracker is told. Tarn still counts what Record gives it.
  bool is_watched() const { return is_watched_.load(std::memory_order_relaxed); }

  // For an event of the calling thread, with its stack if the settings reach `level`. This may take
  // the GIL, so hold no lock.
  Note MakeNote(caching::RecordContext level) const;
  // A copy for one of Tarn's calls to take.
  static tarnNote ForTarn(const Note& note);
  void TellTrackers(tarnTensorEventKind kind, const Block& block, const Note& note) const;
  // Tells both Tarn and the trackers of what is neither an allocation nor a free.
  void Record(tarnTensorEventKind kind, const Block& block, const Note& note) const;

  // They label the calling thread's entries.
  static void PushCompileContext(const std::string& text);
  static void PopCompileContext();

  // `traces` has the native allocator's entries for each device.
  void MergeInto(std::vector<std::vector<TraceEntry>>& traces) const;

 private:
  struct State {
    std::optional<Settings> settings;
    std::vector<caching::AllocatorTraceTracker> trackers;
  };

  CUDAAllocator& native_;
  c10::Synchronized<State> state_;
  std::atomic<bool> is_watched_ = false;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_HISTORY_H_
