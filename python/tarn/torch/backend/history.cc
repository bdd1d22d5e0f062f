#include "history.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tarn::pytorch {
namespace {

thread_local std::vector<std::string> compile_contexts;

}  // namespace

void History::Configure(std::optional<Settings> settings) {
  state_.withLock([&](State& state) {
    state.settings = std::move(settings);
    if (!state.settings) state.entries.clear();
    is_watched_ = state.settings || !state.trackers.empty();
  });
}

void History::Clear() {
  state_.withLock([](State& state) { state.entries.clear(); });
}

void History::Attach(caching::AllocatorTraceTracker tracker) {
  state_.withLock([&](State& state) {
    state.trackers.push_back(std::move(tracker));
    is_watched_ = true;
  });
}

Context History::Gather(caching::RecordContext level) const {
  const caching::CreateContextFn gather = state_.withLock([&](const State& state) {
    return state.settings && state.settings->when >= level ? state.settings->gather : nullptr;
  });
  return gather != nullptr ? gather() : nullptr;
}

void History::Record(TraceEntry::Action action, const Block& block, Context context) {
  Record(action, block, std::move(context), UserMetadata(native_));
}

void History::Record(TraceEntry::Action action, const Block& block, Context context,
                     std::string metadata) {
  state_.withLock([&](State& state) {
    const std::optional<Settings>& settings = state.settings;
    const bool keeps_context = settings && settings->when >= caching::RecordContext::ALLOC;
    TraceEntry entry(action, block.device, reinterpret_cast<size_t>(block.address), block.requested,
                     block.stream, {0, 0}, c10::getApproximateTime(),
                     keeps_context ? context : nullptr,
                     compile_contexts.empty() ? "N/A" : compile_contexts.back());
    SetUserMetadata(entry, std::move(metadata));
    for (const auto& tracker : state.trackers) tracker(entry);
    if (!settings || settings->skipped.contains(action)) return;
    std::deque<TraceEntry>& entries = state.entries[block.device];
    entries.push_back(std::move(entry));
    while (entries.size() > settings->most_entries) entries.pop_front();
  });
}

void History::KeepContext(const Block& block, Context context) {
  state_.withLock([&](State& state) { state.contexts[block.address].swap(context); });
}

Context History::ContextOf(const Block& block) const {
  return state_.withLock([&](const State& state) {
    const auto found = state.contexts.find(block.address);
    return block.has_context && found != state.contexts.end() ? found->second : nullptr;
  });
}

Context History::TakeContext(const Block& block) {
  if (!block.has_context) return nullptr;
  auto entry = state_.withLock([&](State& state) { return state.contexts.extract(block.address); });
  return entry ? std::move(entry.mapped()) : nullptr;
}

void History::PushCompileContext(const std::string& text) { compile_contexts.push_back(text); }

void History::PopCompileContext() {
  if (!compile_contexts.empty()) compile_contexts.pop_back();
}

void History::MergeInto(std::vector<std::vector<TraceEntry>>& traces) {
  const auto to_nanoseconds = clock_.makeConverter();
  state_.withLock([&](State& state) {
    for (const auto& [device, entries] : state.entries) {
      std::vector<TraceEntry>& trace = traces.at(device);
      for (const TraceEntry& entry : entries) {
        trace.emplace_back(entry).time_.t_ = to_nanoseconds(entry.time_.approx_t_) / 1000;
      }
      std::ranges::inplace_merge(trace, trace.end() - std::ssize(entries), {},
                                 [](const TraceEntry& entry) { return entry.time_.t_; });
      const size_t kept = std::min(trace.size(), state.settings->most_entries);
      trace.erase(trace.begin(), trace.end() - static_cast<std::ptrdiff_t>(kept));
    }
  });
}

}  // namespace tarn::pytorch
