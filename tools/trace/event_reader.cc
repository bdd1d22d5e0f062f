#include "tools/trace/event_reader.h"

#include <fmt/format.h>

namespace tarn::trace {

Result<bool> EventReader::Next(Event& event) {
  if (queued_) {
    event = *std::exchange(queued_, std::nullopt);
    return true;
  }
  for (Record record;;) {
    TARN_TRY(more, log_.Next(record));
    if (!*more) return false;
    TARN_TRY(given, record.action == LoggedAction::kFree ? OnFree(record, event)
                                                         : OnAllocate(record, event));
    if (*given) return true;
  }
}

Result<bool> EventReader::OnAllocate(const Record& record, Event& event) {
  if (record.action == LoggedAction::kAllocateFailure || (record.size && !record.pointer)) {
    ++counts_.logged_failures;
    return false;
  }
  ++counts_.events;
  if (!record.size) return false;

  TARN_TRY(stream, StreamIndex(record.stream));
  const auto [entry, is_new] = live_.try_emplace(record.pointer.value());
  Event& block = entry->second;
  if (is_new) {
    event = block = {record.size, TakeSlot(), *stream, Action::kAllocate};
    return true;
  }
  // Two live blocks cannot share an address, so the log lost the first one's free.
  ++counts_.missing_frees;
  event = {block.size, block.slot, block.stream, Action::kFree};
  queued_ = block = {record.size, block.slot, *stream, Action::kAllocate};
  return true;
}

Result<bool> EventReader::OnFree(const Record& record, Event& event) {
  const auto entry = live_.find(record.pointer.value());
  if (entry == live_.end()) {
    const bool is_empty = !record.size || !record.pointer;
    ++(is_empty ? counts_.events : counts_.unknown_frees);
    return false;
  }
  TARN_TRY(stream, StreamIndex(record.stream));
  ++counts_.events;
  event = {entry->second.size, entry->second.slot, *stream, Action::kFree};
  free_slots_.push_back(event.slot);
  live_.erase(entry);
  return true;
}

Result<uint16_t> EventReader::StreamIndex(const LoggedStream& stream) {
  if (const auto known = stream_indices_.find(stream); known != stream_indices_.end()) {
    return known->second;
  }
  if (streams_.size() == kMaxStreams) {
    return Error(fmt::format("the trace has more than {} streams", kMaxStreams));
  }
  streams_.push_back(stream);
  return stream_indices_[stream] = static_cast<uint16_t>(streams_.size() - 1);
}

uint32_t EventReader::TakeSlot() {
  if (free_slots_.empty()) return slots_++;
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

}  // namespace tarn::trace
