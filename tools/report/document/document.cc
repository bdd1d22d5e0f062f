#include "tools/report/document/document.h"

#include "tools/report/document/tables.h"

namespace tarn::report {

Document ReportOf(Job job, OpGrouping grouping) {
  Document document{Warnings(job), FaultTables(job), Answers(job)};
  const auto add = [&](std::vector<Table> tables) {
    for (Table& table : tables) document.tables.push_back(std::move(table));
  };
  add(RunTables(job));
  document.tables.push_back(IfEmpty(OpTable(job, grouping), kNoSpans));
  document.tables.push_back(ModuleTable(job));
  for (const auto tables : {CommunicationTables, StreamTables, MemoryTables}) add(tables(job));
  AddHostBlocks(job, document);
  return document;
}

}  // namespace tarn::report
