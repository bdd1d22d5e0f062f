// The page's plots of device work, as JSON, cut down to what a screen can show.
#ifndef TARN_TOOLS_REPORT_PAGE_PLOT_DATA_H_
#define TARN_TOOLS_REPORT_PAGE_PLOT_DATA_H_

#include <string>

#include "tools/report/analysis/analysis.h"

namespace tarn::report {

// "lanes" has, for the busiest streams and each host's waits: a label, names, and spans. A span is
// a start, a length, a style, an index into the names, how many spans it stands for, and the time
// in those. "leftOut" counts the other streams.
std::string TimelineJson(Job job);

// The ops that state FLOPs and bytes, with their devices' peaks.
std::string RooflineJson(Job job);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_PAGE_PLOT_DATA_H_
