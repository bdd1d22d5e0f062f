#include <fmt/format.h>

#include "tools/report/table/cell_text.h"
#include "tools/report/table/forms.h"

namespace tarn::report {
namespace {

std::string Field(std::monostate) { return ""; }

template <typename Number>
std::string Field(Number number) {
  return fmt::to_string(number);
}

std::string Field(const std::string& raw) {
  std::string text = Printable(raw);
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && first == text.find_first_of("=+-@"))
    text.insert(text.begin(), '\'');
  // Spreadsheets in many locales split at semicolons.
  if (text.find_first_of("\",;") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

void WriteSeparated(const Table& table, char separator, std::ostream& out) {
  const auto after = [&](size_t c) { return c + 1 < table.columns.size() ? separator : '\n'; };
  for (size_t c = 0; c < table.columns.size(); ++c) out << table.columns[c].key << after(c);
  for (const Row& row : table.rows) {
    for (size_t c = 0; c < row.size(); ++c) {
      out << std::visit([](const auto& value) { return Field(value); }, row[c]) << after(c);
    }
  }
}

}  // namespace tarn::report
