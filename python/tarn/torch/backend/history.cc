#include "history.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

namespace tarn::pytorch {
namespace {

thread_local std::vector<std::string> compile_contexts;

// The entries that PyTorch makes of each event.
constexpr std::array kActions = {
    std::pair(tarnTensorAllocated, TraceEntry::ALLOC),
    std::pair(tarnTensorFreed, TraceEntry::FREE_REQUESTED),
    std::pair(tarnTensorFreed, TraceEntry::FREE_COMPLETED),
    std::pair(tarnTensorFailed, TraceEntry::OOM),
#if TARN_TORCH_SINCE(14)
    std::pair(tarnTensorAnnotated, TraceEntry::ANNOTATE),
#endif
};

TraceEntry MakeEntry(TraceEntry::Action action, const Block& block, const Note& note) {
  TraceEntry entry(action, block.device, reinterpret_cast<size_t>(block.address), block.requested,
                   block.stream, {0, 0}, c10::getApproximateTime(),
                   note.shows_context ? note.context : nullptr,
                   note.compile_context.empty() ? "N/A" : note.compile_context);
  SetUserMetadata(entry, note.metadata);
  return entry;
}

// With their times in microseconds.
std::vector<TraceEntry> ReadEntries() {
  constexpr auto kAppend = [](const tarnTensorEvent* event, void* list) {
    const auto* const note = static_cast<const Note*>(event->tensor.note);
    for (const auto& [kind, action] : kActions) {
      if (kind != event->kind) continue;
      TraceEntry entry =
          MakeEntry(action, Block::From(event->tensor), note != nullptr ? *note : Note());
      entry.time_.t_ = event->unix_ns / 1000;
      static_cast<std::vector<TraceEntry>*>(list)->push_back(std::move(entry));
    }
  };
  std::vector<TraceEntry> entries;
  Check(tarnTensorForEachEvent(kAppend, &entries));
  return entries;
}

}  // namespace

void History::Configure(std::optional<Settings> settings, bool clear) {
  unsigned kinds = 0;
  for (const auto& [kind, action] : kActions) {
    if (settings && !settings->skipped.contains(action)) kinds |= kind;
  }
  state_.withLock([&](State& state) {
    // Turning it off fails only in a forked child, which has none.
    settings ? Check(tarnTensorKeepHistory(kinds, settings->most_entries, clear))
             : (void)tarnTensorKeepHistory(0, 0, true);
    state.settings = std::move(settings);
    is_watched_ = state.settings || !state.trackers.empty();
  });
}

void History::Attach(caching::AllocatorTraceTracker tracker) {
  state_.withLock([&](State& state) {
    state.trackers.push_back(std::move(tracker));
    is_watched_ = true;
  });
}

Note History::MakeNote(caching::RecordContext level) const {
  Note note;
  if (!is_watched()) return note;
  const caching::CreateContextFn gather = state_.withLock([&](const State& state) {
    const std::optional<Settings>& settings = state.settings;
    note.is_kept = settings.has_value();
    note.shows_context = settings && settings->when >= caching::RecordContext::ALLOC;
    return settings && settings->when >= level ? settings->gather : nullptr;
  });
  if (gather != nullptr) note.context = gather();
  if (!compile_contexts.empty()) note.compile_context = compile_contexts.back();
  note.metadata = UserMetadata(native_);
  return note;
}

tarnNote History::ForTarn(const Note& note) {
  if (!note.is_kept) return {};
  return {new Note(note), [](void* data) { delete static_cast<Note*>(data); }};
}

void History::TellTrackers(tarnTensorEventKind kind, const Block& block, const Note& note) const {
  if (!is_watched()) return;
  state_.withLock([&](const State& state) {
    for (const auto& [its_kind, action] : kActions) {
      if (its_kind != kind) continue;
      for (const auto& tracker : state.trackers) tracker(MakeEntry(action, block, note));
    }
  });
}

void History::Record(tarnTensorEventKind kind, const Block& block, const Note& note) const {
  const tarnTensor tensor = block.ForTarn();
  Check(tarnTensorRecord(kind, &tensor, ForTarn(note)));
  if (!block.is_private) TellTrackers(kind, block, note);
}

void History::PushCompileContext(const std::string& text) { compile_contexts.push_back(text); }

void History::PopCompileContext() {
  if (!compile_contexts.empty()) compile_contexts.pop_back();
}

void History::MergeInto(std::vector<std::vector<TraceEntry>>& traces) const {
  const std::optional<Settings> settings =
      state_.withLock([](const State& state) { return state.settings; });
  if (!settings) return;
  for (TraceEntry& entry : ReadEntries()) {
    if (!settings->skipped.contains(entry.action_)) traces.at(entry.device_).push_back(entry);
  }
  for (std::vector<TraceEntry>& trace : traces) {
    std::ranges::stable_sort(trace, {}, [](const TraceEntry& entry) { return entry.time_.t_; });
    const size_t kept = std::min(trace.size(), settings->most_entries);
    trace.erase(trace.begin(), trace.end() - static_cast<std::ptrdiff_t>(kept));
  }
}

}  // namespace tarn::pytorch
