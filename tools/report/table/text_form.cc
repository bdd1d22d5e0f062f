#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "tools/report/table/cell_text.h"
#include "tools/report/table/forms.h"
#include "tools/report/table/screen_text.h"

namespace tarn::report {
namespace {

constexpr size_t kLeastWidth = 40;
constexpr size_t kGap = 2;  // Before each column.

// It starts `text` after `lead`, and indents further lines by `indent`.
void WriteWrapped(std::string lead, std::string_view text, size_t indent, size_t width,
                  std::ostream& out) {
  for (const std::string_view line : Wrapped(text, width - std::max(indent, ScreenWidth(lead)))) {
    out << lead << line << '\n';
    lead.assign(indent, ' ');
  }
}

void WriteAnswer(const Answer& answer, size_t width, std::ostream& out) {
  WriteWrapped("", answer.headline, 0, width, out);
  size_t labels = 0;
  size_t figures = 0;
  for (const Answer::Detail& detail : answer.details) {
    labels = std::max(labels, detail.label.size());
    figures = std::max(figures, detail.figure.size());
  }
  for (const auto& [label, figure, text] : answer.details) {
    std::string lead = fmt::format("  {:<{}}  ", label, labels);
    if (!figure.empty()) lead += fmt::format("{:>{}}  ", figure, figures);
    if (lead.size() > width / 2) {
      out << CutEnd(lead.substr(0, lead.find_last_not_of(' ') + 1), width) << '\n';
      lead = "    ";
    }
    WriteWrapped(lead, text, lead.size(), width, out);
  }
}

std::vector<size_t> FullWidths(const Table& table, size_t width) {
  std::vector<size_t> widths(table.columns.size());
  for (const Row& row : table.rows) {
    for (size_t c = 0; c < row.size(); ++c) {
      widths[c] = std::clamp(ScreenWidth(std::get<std::string>(row[c])), widths[c], width - kGap);
    }
  }
  return widths;
}

// Cuts the widest names to make the table fit, but none to less than a third of the screen.
std::vector<size_t> CutWidths(std::vector<size_t> widths, size_t width) {
  while (std::accumulate(widths.begin(), widths.end(), kGap * widths.size()) > width) {
    size_t& widest = *std::ranges::max_element(widths);
    if (widest <= std::max<size_t>(width / 3, 16)) break;
    --widest;
  }
  return widths;
}

// Names that were cut get the room that the panel leaves.
void WritePanel(const Table& table, const std::vector<size_t>& columns, std::vector<size_t> widths,
                const std::vector<size_t>& full, size_t width, std::ostream& out) {
  size_t spare = width;
  for (const size_t c : columns) spare -= std::min(spare, kGap + widths[c]);
  for (const size_t c : columns | std::views::reverse) {
    const size_t more = std::min(spare, full[c] - widths[c]);
    widths[c] += more;
    spare -= more;
  }
  for (const Row& row : table.rows) {
    std::string line;
    for (const size_t c : columns) {
      const Unit unit = table.columns[c].unit;
      const std::string text =
          (unit == Unit::kStack ? CutEnd : CutMiddle)(std::get<std::string>(row[c]), widths[c]);
      line += IsText(unit) ? fmt::format("  {:<{}}", text, widths[c])
                           : fmt::format("  {:>{}}", text, widths[c]);
    }
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

// Each panel of columns repeats those that tell the rows apart: the first, and any before it that
// people get only where they vary, such as the rank.
void WriteAligned(Table table, size_t width, std::ostream& out) {
  WriteWrapped("", table.title, 0, width, out);
  if (table.columns.size() == 1) {
    for (const Row& row : table.rows)
      WriteWrapped("  ", std::get<std::string>(row[0]), 6, width, out);
    return;
  }
  Row headings;
  for (const Column& column : table.columns) headings.emplace_back(std::string(column.heading));
  table.rows.insert(table.rows.begin(), headings);
  const std::vector<size_t> full = FullWidths(table, width);
  const std::vector<size_t> widths = CutWidths(full, width);
  const auto fits = [&](const std::vector<size_t>& columns, size_t c) {
    size_t used = kGap + widths[c];
    for (const size_t other : columns) used += kGap + widths[other];
    return used <= width;
  };

  std::vector<size_t> repeated;
  std::vector<size_t> panel;
  for (size_t c = 0; c < widths.size(); ++c) {
    if (!fits(panel, c)) {
      WritePanel(table, panel, widths, full, width, out);
      out << '\n';
      panel = fits(repeated, c) ? repeated : std::vector<size_t>();
    }
    if (c == repeated.size() && (c == 0 || table.columns[c - 1].usual != Cell()))
      repeated.push_back(c);
    panel.push_back(c);
  }
  WritePanel(table, panel, widths, full, width, out);
}

}  // namespace

void WriteText(const Document& document, size_t max_rows, std::ostream& out, size_t width) {
  width = std::max(width, kLeastWidth);
  const char* gap = "";
  const auto begin_part = [&] { out << std::exchange(gap, "\n"); };
  for (const Answer& answer : document.answers) {
    begin_part();
    WriteAnswer(answer, width, out);
  }
  if (!document.warnings.empty()) begin_part();
  for (const std::string& warning : document.warnings) {
    WriteWrapped("", "Warning: " + Printable(warning), 2, width, out);
  }
  for (const Table& table : document.tables) {
    if (table.rows.empty()) continue;
    begin_part();
    WriteAligned(ForPeople(table, max_rows), width, out);
  }
  const std::vector<std::string> reasons = WhyEmpty(document);
  if (reasons.empty()) return;
  begin_part();
  out << "Empty tables\n";
  for (const std::string& reason : reasons) WriteWrapped("  ", reason, 4, width, out);
}

}  // namespace tarn::report
