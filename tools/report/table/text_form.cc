#include <fmt/format.h>

#include <algorithm>

#include "tools/report/table/cell_text.h"
#include "tools/report/table/forms.h"

namespace tarn::report {
namespace {

// A longer cell, such as a kernel's name, pushes only its own row aside.
constexpr size_t kMaxColumnWidth = 60;

void WriteAligned(Table table, std::ostream& out) {
  Row headings;
  for (const Column& column : table.columns) headings.emplace_back(std::string(column.heading));
  table.rows.insert(table.rows.begin(), headings);

  // Text is never wider on the screen than it is long in bytes, and fmt pads by width.
  std::vector<size_t> widths(table.columns.size());
  for (const Row& row : table.rows) {
    for (size_t c = 0; c < row.size(); ++c) {
      widths[c] = std::clamp(std::get<std::string>(row[c]).size(), widths[c], kMaxColumnWidth);
    }
  }
  out << table.title << '\n';
  for (const Row& row : table.rows) {
    std::string line;
    for (size_t c = 0; c < row.size(); ++c) {
      const auto& text = std::get<std::string>(row[c]);
      line += table.columns[c].unit == Unit::kText ? fmt::format("  {:<{}}", text, widths[c])
                                                   : fmt::format("  {:>{}}", text, widths[c]);
    }
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

}  // namespace

void WriteText(const Document& document, size_t max_rows, std::ostream& out) {
  for (const std::string& warning : document.warnings) {
    out << "Warning: " << Printable(warning) << '\n';
  }
  bool first = document.warnings.empty();
  for (const Table& table : document.tables) {
    if (table.rows.empty()) continue;
    if (!first) out << '\n';
    first = false;
    WriteAligned(ForPeople(table, max_rows), out);
  }
}

}  // namespace tarn::report
