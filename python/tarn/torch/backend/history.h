// PyTorch's memory history, for the blocks that the native allocator does not see.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_HISTORY_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_HISTORY_H_

#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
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
  void Configure(std::optional<Settings> settings);
  void Clear();
  void Attach(caching::AllocatorTraceTracker tracker);
  bool has_trackers() const {
    return state_.withLock([](const State& state) { return !state.trackers.empty(); });
  }

  // If not, the calls below may be left out.
  bool is_watched() const { return is_watched_.load(std::memory_order_relaxed); }

  // The caller's stack, if the settings reach `level`. This may take the GIL, so hold no lock.
  Context Gather(caching::RecordContext level) const;
  void Record(TraceEntry::Action action, const Block& block, Context context);
  void Record(TraceEntry::Action action, const Block& block, Context context, std::string metadata);

  // A live block's context is kept here, and stays if the history is turned off.
  void KeepContext(const Block& block, Context context);
  Context ContextOf(const Block& block) const;
  Context TakeContext(const Block& block);

  // They label the calling thread's entries.
  static void PushCompileContext(const std::string& text);
  static void PopCompileContext();

  // `traces` has the native allocator's entries for each device.
  void MergeInto(std::vector<std::vector<TraceEntry>>& traces);

 private:
  struct State {
    std::optional<Settings> settings;
    std::map<DeviceIndex, std::deque<TraceEntry>> entries;
    std::vector<caching::AllocatorTraceTracker> trackers;
    std::unordered_map<void*, Context> contexts;
  };

  CUDAAllocator& native_;
  c10::ApproximateClockToUnixTimeConverter clock_;
  c10::Synchronized<State> state_;
  std::atomic<bool> is_watched_ = false;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_HISTORY_H_
