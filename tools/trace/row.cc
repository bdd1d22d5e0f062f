#include "tools/trace/row.h"

#include <algorithm>

namespace tarn::trace {
namespace {

bool IsBlank(char c) { return c == ' ' || c == '\t'; }

std::string_view WithoutBlanks(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

// The position of the quote that closes the one at `open`, or npos.
size_t ClosingQuote(std::string_view row, size_t open) {
  size_t quote = row.find('"', open + 1);
  while (quote != std::string_view::npos && row.substr(quote).starts_with("\"\"")) {
    quote = row.find('"', quote + 2);
  }
  return quote;
}

}  // namespace

bool SplitRow(std::string_view row, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  for (size_t start = 0; start <= row.size();) {
    while (start < row.size() && row[start] == ' ') ++start;
    size_t close = start;
    const bool quoted = row.substr(start).starts_with('"');
    if (quoted) {
      close = ClosingQuote(row, start);
      if (close == std::string_view::npos) return false;
    }
    const size_t end = std::min(row.find(separator, close), row.size());
    std::string_view cell = WithoutBlanks(row.substr(start, end - start));
    // With text after its closing quote the cell keeps its quotes, so it cannot pass for a value.
    if (quoted && start + cell.size() == close + 1) {
      cell = WithoutBlanks(cell.substr(1, cell.size() - 2));
    }
    cells.push_back(cell);
    start = end + 1;
  }
  return true;
}

}  // namespace tarn::trace
