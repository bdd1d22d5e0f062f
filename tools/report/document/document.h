// The tables of `tarn report` and `tarn diff`.
#ifndef TARN_TOOLS_REPORT_DOCUMENT_DOCUMENT_H_
#define TARN_TOOLS_REPORT_DOCUMENT_DOCUMENT_H_

#include <cstdint>

#include "tools/report/analysis/analysis.h"
#include "tools/report/table/table.h"

namespace tarn::report {

enum class OpGrouping : uint8_t {
  kKind,   // The longest total first.
  kName,   // Each descriptor on each stream, the longest total first.
  kOrder,  // The same rows, in order of their first starts.
};

// Every table is there, even with no rows.
Document ReportOf(Job job, OpGrouping grouping);

// What grew most comes first.
Document DiffOf(const Analysis& before, const Analysis& after, OpGrouping grouping);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_DOCUMENT_DOCUMENT_H_
