// The tables of `tarn top`.
#ifndef TARN_TOOLS_CLI_TOP_VIEWS_H_
#define TARN_TOOLS_CLI_TOP_VIEWS_H_

#include <string>
#include <vector>

#include "tools/cli/top/survey.h"
#include "tools/report/table/table.h"

namespace tarn::top {

// A row for each process, pool, stream or tag on each GPU. The first column names the GPU, and
// each GPU's rows are together, the largest first.
report::Table Tabulate(const Survey& survey, View view);

// That table as one for each GPU, titled with its totals, and with commands cut short.
std::vector<report::Table> SplitByGpu(const report::Table& table, const Survey& survey);

}  // namespace tarn::top

#endif  // TARN_TOOLS_CLI_TOP_VIEWS_H_
