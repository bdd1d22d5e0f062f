// A table of `tarn top` in the text format of Prometheus.
#ifndef TARN_TOOLS_CLI_TOP_PROMETHEUS_FORM_H_
#define TARN_TOOLS_CLI_TOP_PROMETHEUS_FORM_H_

#include <ostream>

#include "tools/cli/top/survey.h"
#include "tools/report/table/table.h"

namespace tarn::top {

// A metric for each column of figures, labelled with the columns that tell rows apart. The command
// is left out, since its arguments may be secret and metrics travel.
void WritePrometheus(const report::Table& table, View view, std::ostream& out);

}  // namespace tarn::top

#endif  // TARN_TOOLS_CLI_TOP_PROMETHEUS_FORM_H_
