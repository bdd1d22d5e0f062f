// The parts of a report.
#ifndef TARN_TOOLS_REPORT_DOCUMENT_TABLES_H_
#define TARN_TOOLS_REPORT_DOCUMENT_TABLES_H_

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "tools/report/document/document.h"
#include "tools/report/document/holders.h"

namespace tarn::report {

std::vector<Answer> Answers(Job job);
std::vector<std::string> Warnings(Job job);
// The table of devices' blocks in the host's memory, and an answer for the rank with most, if any.
void AddHostBlocks(Job job, Document& document);
Table OpTable(Job job, OpGrouping grouping);
Table ModuleTable(Job job);
// Each of these gives several tables, in the report's order.
std::vector<Table> FaultTables(Job job);
std::vector<Table> RunTables(Job job);
std::vector<Table> CommunicationTables(Job job);
std::vector<Table> StreamTables(Job job);
std::vector<Table> MemoryTables(Job job);

// A table of what was live at some moment, by tag, stream and call stack.
Table HoldingTable(std::string_view key, const std::string& title);
void AddHoldings(const Profile& profile, uint32_t device, const std::vector<Holding>& holdings,
                 Table& table);

// Reasons for an empty table that several share.
inline constexpr std::string_view kNoBlocks = "nothing was allocated through Tarn";
inline constexpr std::string_view kNoFailure = "no request failed";
inline constexpr std::string_view kNoSteps =
    "no step was marked; call tarnStep() or tarn.step() after each, as Tarn does for PyTorch's "
    "optimisers";
inline constexpr std::string_view kNoSpans =
    "no device work was timed; record with kernels=on, which also names PyTorch's operators, "
    "or annotate ops and leave timing=ops";

inline const Column kRank = {"rank", "Rank", Unit::kCount, int64_t{0}};
inline const Column kDevice = {"device", "Device", Unit::kText, "gpu0"};
inline const Column kSource = {"source", "Source", Unit::kText, "events"};
inline const Column kStream = {"stream", "Stream"};
inline const Column kTag = {"tag", "Tag"};
inline const Column kBlocks = {"blocks", "Blocks", Unit::kCount};
inline const Column kOperator = {"operator", "Operator"};
inline const Column kModule = {"module", "Module"};
inline const Column kSite = {"site", ""};
inline const Column kStack = {"stack", "Call site", Unit::kStack};
inline const Column kCalls = {"calls", "Calls", Unit::kCount};

inline Column Time(std::string_view key, std::string_view heading) {
  return {key, heading, Unit::kNanoseconds};
}
inline Column Moment(std::string_view key, std::string_view heading) {
  return {key, heading, Unit::kMoment};
}
inline Column Size(std::string_view key, std::string_view heading) {
  return {key, heading, Unit::kBytes};
}

inline Cell If(bool known, const Cell& cell) { return known ? cell : Cell(); }
inline Cell IfAny(const std::string& text) { return If(!text.empty(), text); }
inline Cell Quotient(double part, double whole) { return whole == 0 ? Cell() : part / whole; }
inline std::string SourceName(Source source) {
  return source == Source::kCupti ? "cupti" : "events";
}

// Adds the cells of kOperator, kModule, kSite and kStack.
inline Row WithStack(Row row, const Profile& profile, profile::FrameId stack) {
  const std::vector<std::string> frames = profile.Stack(stack);
  const profile::OperatorLabel label = OperatorOf(profile, stack);
  row.push_back(IfAny(std::string(label.name)));
  row.push_back(IfAny(std::string(label.module)));
  row.push_back(frames.empty() ? Cell() : frames.front());
  row.push_back(IfAny(fmt::to_string(fmt::join(frames, "\n"))));
  return row;
}

inline Table IfEmpty(Table table, std::string_view reason) {
  table.if_empty = reason;
  return table;
}

inline size_t ColumnOf(const Table& table, std::string_view key) {
  return std::ranges::find(table.columns, key, &Column::key) - table.columns.begin();
}

inline void SortLargestFirst(Table& table, std::string_view key) {
  const size_t c = ColumnOf(table, key);
  std::ranges::stable_sort(table.rows, [c](const Row& a, const Row& b) { return a[c] > b[c]; });
}

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_DOCUMENT_TABLES_H_
