// The backend's statistics and snapshots.
#include <algorithm>
#include <utility>

#include "backend.h"
#include "python_stack.h"
#include "segments.h"
#include "stats.h"

namespace tarn::pytorch {
namespace {

bool IsCalledByMemoryModule() {
  const std::vector<PythonFrame> stack = ReadPythonStack();
  return !stack.empty() && stack.front().file.ends_with("torch/cuda/memory.py");
}

}  // namespace

caching::DeviceStats Backend::getDeviceStats(DeviceIndex device) {
  caching::DeviceStats stats = native().getDeviceStats(device);
  const auto all = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
  Pool(device).ReportNativeSegments(stats.reserved_bytes[all].current);
  DescribeDevice(device, Pool(device).WaitingBytes(), stats);
  return stats;
}

void Backend::resetAccumulatedStats(DeviceIndex device) {
  getDeviceStats(device);  // Brings the figures up to date.
  native().resetAccumulatedStats(device);
  Check(tarnTensorResetSums(device));
}

void Backend::resetPeakStats(DeviceIndex device) {
  getDeviceStats(device);
  native().resetPeakStats(device);
  Pool(device).ResetPeaks();
}

caching::SnapshotInfo Backend::snapshot(MempoolId_t pool, bool include_traces) {
  caching::SnapshotInfo snapshot = Forwarder::snapshot(pool, include_traces);
  if (include_traces) history_.MergeInto(snapshot.device_traces);
  // A tracker, as PyTorch's for NCCL is, registers a snapshot's segments and counts on an event
  // before each one goes. Tarn's pages go with none, so only those who look at a snapshot get them.
  if (pool == MempoolId_t() && (!history_.has_trackers() || IsCalledByMemoryModule())) {
    // A snapshot shows the device, and so nothing that is paused.
    std::vector<Block> live = Block::All();
    std::erase_if(live, [](const Block& block) { return block.is_paused || block.is_private; });
    RemovePausedSegments(snapshot);
    AddSegments(std::move(live), snapshot);
  }
  return snapshot;
}

void Backend::recordHistory(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                            caching::RecordContext when, bool clear,
                            const std::vector<std::string>& skipped) {
  Forwarder::recordHistory(enabled, gather, most_entries, when, clear, skipped);
  History::Settings settings{gather, when, std::max<size_t>(most_entries, 1), {}};
#if TARN_TORCH_SINCE(11)
  for (const std::string& action : skipped) {
    settings.skipped.insert(c10::CachingDeviceAllocator::parseTraceEntryAction(action));
  }
#endif
  history_.Configure(enabled ? std::optional(std::move(settings)) : std::nullopt, clear);
}

void Backend::pushCompileContext(std::string& text) {
  native().pushCompileContext(text);
  History::PushCompileContext(text);
}

void Backend::popCompileContext() {
  native().popCompileContext();
  History::PopCompileContext();
}

void Backend::attachAllocatorTraceTracker(caching::AllocatorTraceTracker tracker) {
  native().attachAllocatorTraceTracker(tracker);
  history_.Attach(std::move(tracker));
}

#if TARN_TORCH_SINCE(12)
Context Backend::getContextForPointer(const void* ptr) {
  const std::optional<Block> block = FindInTarn(ptr);
  return block ? block->context : native().getContextForPointer(ptr);
}
#endif

#if TARN_TORCH_SINCE(14)
void Backend::annotateMemory(const void* ptr, const std::string& text) {
  const std::optional<Block> block = FindInTarn(ptr);
  if (!block) return native().annotateMemory(ptr, text);
  Note note = history_.MakeNote(caching::RecordContext::ALLOC);
  note.metadata = text;
  history_.Record(tarnTensorAnnotated, *block, note);
}
#endif

}  // namespace tarn::pytorch
