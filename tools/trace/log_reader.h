// The rows of a log in RMM's format: Thread,Time,Action,Pointer,Size,Stream.
#ifndef TARN_TOOLS_TRACE_LOG_READER_H_
#define TARN_TOOLS_TRACE_LOG_READER_H_

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "allocator/base/status.h"
#include "allocator/base/units.h"
#include "tools/trace/header.h"
#include "tools/trace/line_reader.h"
#include "tools/trace/number_reader.h"

namespace tarn::trace {

// A stream of the program that wrote the log.
struct LoggedStream {
  uint64_t handle = 0;  // 0 is the legacy stream, under either of its handles.
  uint64_t thread = 0;  // Set for cudaStreamPerThread, which is another stream in each thread.

  auto operator<=>(const LoggedStream&) const = default;
  std::string Name() const;
};

enum class LoggedAction : uint8_t { kAllocate, kFree, kAllocateFailure };

struct Record {
  LoggedAction action{};
  Address pointer;
  Bytes size;
  LoggedStream stream;
};

// Rows come in the file's order. Time is not read: it is a time of day, which wraps at midnight and
// which spreadsheets cut short.
class LogReader {
 public:
  explicit LogReader(std::string path) : lines_(std::move(path)) {}

  // False at the end of the log. A failure names the file, the line, the value and the cause.
  Result<bool> Next(Record& record);

  // The line on which the latest record starts, and a failure that points at it.
  uint64_t line_number() const { return row_line_; }
  Status Error(std::string_view cause) const { return lines_.Error(row_line_, cause); }

 private:
  Status FindHeader();
  // Fills `cells_` from one line, or from several if a quoted cell holds line breaks.
  Result<bool> NextRow();
  bool RowIsFiller() const;
  Status ParseRow(Record& record);
  Status ParseStream(LoggedStream& stream);
  Status CellError(std::string_view column, size_t index, std::string_view cause) const;

  LineReader lines_;
  std::optional<Header> header_;
  std::string header_keyword_;
  NumberReader numbers_;
  std::string row_;
  std::vector<std::string_view> cells_;  // Into row_.
  uint64_t row_line_ = 0;
};

}  // namespace tarn::trace

#endif  // TARN_TOOLS_TRACE_LOG_READER_H_
