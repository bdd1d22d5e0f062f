// A report's contents, before it takes a form.
#ifndef TARN_TOOLS_REPORT_TABLE_TABLE_H_
#define TARN_TOOLS_REPORT_TABLE_TABLE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tarn::report {

// How a number is shown to people. CSV, TSV and JSON give it bare.
enum class Unit : uint8_t {
  kText,
  kCount,
  kNanoseconds,
  kMoment,  // Nanoseconds on the clock, which need more digits than a duration.
  kBytes,
  kFraction,
  kBytesPerSecond,
  kFlopsPerSecond,
  kRatio,
  kStack,  // Text with a frame on each line, from the call site outwards.
};

inline bool IsText(Unit unit) { return unit == Unit::kText || unit == Unit::kStack; }

// The default means unknown. Text may hold any bytes.
using Cell = std::variant<std::monostate, int64_t, uint64_t, double, std::string>;
using Row = std::vector<Cell>;

struct Column {
  std::string_view key;
  std::string_view heading;  // Empty for a column that only programs get.
  Unit unit = Unit::kText;
  Cell usual;  // People do not get a column that holds nothing else.
};

struct Table {
  std::string_view key;
  std::string title;
  std::vector<Column> columns;
  std::vector<Row> rows;  // Each has a cell for every column.
  // Why it may have no rows, and what fills it. Without this, text passes over it in silence.
  std::string_view if_empty;
};

// What a reader came to find out, in words. Its text is printable.
struct Answer {
  struct Detail {
    std::string label;   // Empty if it is that of the detail before.
    std::string figure;  // May be empty.
    std::string text;
  };

  bool is_fault = false;
  std::string headline;
  std::vector<Detail> details;
};

struct Document {
  std::vector<std::string> warnings;  // What the tables lack, and why.
  std::vector<Table> tables;
  std::vector<Answer> answers;  // The most urgent first.
};

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_TABLE_TABLE_H_
