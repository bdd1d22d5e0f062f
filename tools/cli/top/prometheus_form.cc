#include "tools/cli/top/prometheus_form.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "tools/report/table/cell_text.h"

namespace tarn::top {
namespace {

constexpr auto kLabels = std::to_array<std::string_view>(
    {"gpu", "device", "pid", "pid_namespace", "rank", "pool", "stream", "name", "tag"});

struct Metric {
  std::string_view key;
  std::string_view help;
  bool is_counter = false;
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"live_bytes", "In live blocks, as requested."},
    {"cached_bytes", "Free, and kept for reuse."},
    {"pending_bytes", "Freed, but waiting for other streams or for a graph."},
    {"paused_bytes", "What resuming the paused pools would take."},
    {"overflow_bytes", "Live on the host in place of the device."},
    {"reserved_bytes", "Taken from the device."},
    {"peak_reserved_bytes", "The most that was reserved."},
    {"limit_bytes", "The most that may be reserved."},
    {"capacity_bytes", "The device's memory."},
    {"blocks", "Live blocks."},
    {"allocations", "Allocations that succeeded.", true},
    {"failures", "Allocations that found no memory.", true},
});

std::string LabelValue(const report::Cell& cell) {
  std::string quoted = "\"";
  for (const char c : report::CellText(cell, report::Unit::kCount)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string LabelsOf(const report::Table& table, const report::Row& row) {
  std::string labels;
  for (size_t c = 0; c < row.size(); ++c) {
    const std::string_view key = table.columns[c].key;
    if (std::ranges::count(kLabels, key) == 0 || row[c] == report::Cell() ||
        row[c] == report::Cell(std::string())) {
      continue;
    }
    labels += fmt::format("{}{}={}", labels.empty() ? "" : ",", key, LabelValue(row[c]));
  }
  return labels;
}

}  // namespace

void WritePrometheus(const report::Table& table, View view, std::ostream& out) {
  constexpr std::array kPrefixes = {"tarn_", "tarn_pool_", "tarn_stream_", "tarn_tag_"};
  for (const Metric& metric : kMetrics) {
    const auto column = std::ranges::find(table.columns, metric.key, &report::Column::key);
    if (column == table.columns.end()) continue;
    // Two tags can be spelt alike once they are printable, and a series may appear only once.
    std::map<std::string, uint64_t> series;
    for (const report::Row& row : table.rows) {
      const auto* const value = std::get_if<uint64_t>(&row[column - table.columns.begin()]);
      if (value != nullptr) series[LabelsOf(table, row)] += *value;
    }
    const std::string name = fmt::format("{}{}{}", kPrefixes.at(static_cast<size_t>(view)),
                                         metric.key, metric.is_counter ? "_total" : "");
    out << fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, metric.help,
                       metric.is_counter ? "counter" : "gauge");
    for (const auto& [labels, value] : series)
      out << fmt::format("{}{{{}}} {}\n", name, labels, value);
  }
}

}  // namespace tarn::top
