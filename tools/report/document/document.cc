#include "tools/report/document/document.h"

#include "tools/report/document/tables.h"

namespace tarn::report {

Document ReportOf(Job job, OpGrouping grouping) {
  Document document{Warnings(job), FaultTables(job), Answers(job)};
  if (std::optional<Answer> on_host = HostBlockAnswer(job)) document.answers.push_back(*on_host);
  const auto add = [&](std::vector<Table> tables) {
    for (Table& table : tables) document.tables.push_back(std::move(table));
  };
  add(RunTables(job));
  document.tables.push_back(IfEmpty(OpTable(job, grouping), kNoSpans));
  for (const auto tables : {CommunicationTables, StreamTables, MemoryTables}) add(tables(job));
  document.tables.push_back(
      IfEmpty(HostBlockTable(job), "no block overflowed, or was put on the host"));
  return document;
}

}  // namespace tarn::report
