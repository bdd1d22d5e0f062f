#include "tools/report/table/cell_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <sstream>

#include "allocator/base/size_text.h"

namespace tarn::report {
namespace {

// Each unit is a thousand of the one before.
std::string Scaled(double number, std::span<const char* const> units) {
  size_t unit = 0;
  for (; std::abs(number) >= 999.995 && unit + 1 < units.size(); ++unit) number /= 1000;
  return fmt::format("{:.{}f} {}", number, unit == 0 ? 0 : 2, units[unit]);
}

std::string NumberText(double number, Unit unit) {
  constexpr std::array kTimes = {"ns", "µs", "ms", "s"};
  constexpr std::array kBandwidths = {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"};
  constexpr std::array kRates = {"FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"};
  switch (unit) {
    case Unit::kNanoseconds:
      return Scaled(number, kTimes);
    case Unit::kMoment:
      return fmt::format("{:.3f} ms", number / 1e6);
    case Unit::kBytes:
      return (number < 0 ? "-" : "") +
             FormatSize(Bytes(static_cast<uint64_t>(std::min(std::abs(number), 0x1p63))));
    case Unit::kFraction:
      return fmt::format("{:.1f}%", 100 * number);
    case Unit::kBytesPerSecond:
      return Scaled(number, kBandwidths);
    case Unit::kFlopsPerSecond:
      return Scaled(number, kRates);
    case Unit::kRatio:
      return fmt::format("{:.2f}", number);
    default:
      return fmt::format("{:.0f}", number);
  }
}

}  // namespace

std::string Printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  std::string printable;
  // Quotes and backslashes are harmless, so they lose the backslash that fmt gave them.
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    printable += quoted[i];
  }
  return printable;
}

std::string BriefFrame(std::string_view frame) {
  const size_t file = frame.substr(0, frame.find(':')).rfind('/');
  if (frame.starts_with('/') && file != 0) frame.remove_prefix(frame.rfind('/', file - 1) + 1);
  return Printable(frame);
}

std::string CellText(const Cell& cell, Unit unit) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    if (unit != Unit::kStack) return Printable(*text);
    std::string stack;
    std::istringstream frames(*text);
    for (std::string frame; std::getline(frames, frame);) {
      stack.append(stack.empty() ? "" : ", from ").append(BriefFrame(frame));
    }
    return stack;
  }
  if (const auto* number = std::get_if<double>(&cell)) return NumberText(*number, unit);
  if (const auto* number = std::get_if<int64_t>(&cell)) return NumberText(*number, unit);
  if (const auto* number = std::get_if<uint64_t>(&cell)) return NumberText(*number, unit);
  return "-";
}

Table ForPeople(const Table& table, size_t max_rows) {
  const std::span rows(table.rows.data(), std::min(table.rows.size(), max_rows));
  Table shown{.key = table.key, .title = table.title, .rows = std::vector<Row>(rows.size())};
  if (rows.size() < table.rows.size()) {
    shown.title += fmt::format(" (the first {} of {})", rows.size(), table.rows.size());
  }
  for (size_t c = 0; c < table.columns.size(); ++c) {
    const Column& column = table.columns[c];
    const auto usual = [&](const Row& row) { return row[c] == column.usual; };
    if (column.heading.empty() || std::ranges::all_of(rows, usual)) continue;
    shown.columns.push_back(column);
    for (size_t r = 0; r < rows.size(); ++r) {
      shown.rows[r].emplace_back(CellText(rows[r][c], column.unit));
    }
  }
  return shown;
}

std::vector<std::string> WhyEmpty(const Document& document) {
  std::vector<std::string_view> reasons;
  std::vector<std::string> sentences;
  for (const Table& table : document.tables) {
    if (!table.rows.empty() || table.if_empty.empty()) continue;
    const size_t i = std::ranges::find(reasons, table.if_empty) - reasons.begin();
    if (i == reasons.size()) {
      reasons.push_back(table.if_empty);
      sentences.emplace_back(table.key);
    } else {
      sentences[i].append(", ").append(table.key);
    }
  }
  for (size_t i = 0; i < reasons.size(); ++i) sentences[i].append(": ").append(reasons[i]);
  return sentences;
}

}  // namespace tarn::report
