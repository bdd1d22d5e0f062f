// Turns a log into events that replay without a look-up.
#ifndef TARN_TOOLS_TRACE_EVENT_READER_H_
#define TARN_TOOLS_TRACE_EVENT_READER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "allocator/base/status.h"
#include "allocator/base/units.h"
#include "tools/trace/log_reader.h"

namespace tarn::trace {

inline constexpr size_t kMaxStreams = 16384;

enum class Action : uint8_t { kAllocate, kFree };

// Slots and streams are numbered from 0 in order of first use, and a freed slot is used again.
struct Event {
  Bytes size;         // Never zero. For a free, the size that was allocated.
  uint32_t slot = 0;  // Names the block from its allocation to its free.
  uint16_t stream = 0;
  Action action{};
};

// rows = events + unknown_frees + logged_failures
struct RowCounts {
  uint64_t events = 0;           // Allocations and frees, those of zero bytes included.
  uint64_t unknown_frees = 0;    // Of blocks allocated before the log began.
  uint64_t logged_failures = 0;  // Requests that the logged program itself was refused.
  uint64_t missing_frees = 0;    // Allocations at the address of a block that was never freed.
};

// Every free that it gives follows the allocation of its slot. Its memory grows with the live
// blocks and the streams, not with the log.
class EventReader {
 public:
  explicit EventReader(std::string path) : log_(std::move(path)) {}

  // False at the end of the log.
  Result<bool> Next(Event& event);

  const RowCounts& counts() const { return counts_; }
  // By Event::stream.
  const std::vector<LoggedStream>& streams() const { return streams_; }

  // The line of the latest event, and a failure that points at it.
  uint64_t line_number() const { return log_.line_number(); }
  Status Error(std::string_view cause) const { return log_.Error(cause); }

 private:
  // These say whether the record gave an event.
  Result<bool> OnAllocate(const Record& record, Event& event);
  Result<bool> OnFree(const Record& record, Event& event);
  Result<uint16_t> StreamIndex(const LoggedStream& stream);
  uint32_t TakeSlot();

  LogReader log_;
  RowCounts counts_;
  std::unordered_map<uint64_t, Event> live_;  // Allocations, by logged pointer.
  std::vector<uint32_t> free_slots_;
  uint32_t slots_ = 0;
  std::map<LoggedStream, uint16_t> stream_indices_;
  std::vector<LoggedStream> streams_;
  std::optional<Event> queued_;  // An allocation that waits behind the free it implies.
};

}  // namespace tarn::trace

#endif  // TARN_TOOLS_TRACE_EVENT_READER_H_
