// The report as one web page.
#ifndef TARN_TOOLS_REPORT_PAGE_PAGE_H_
#define TARN_TOOLS_REPORT_PAGE_PAGE_H_

#include <ostream>

#include "tools/report/document/document.h"

namespace tarn::report {

// The page loads nothing, and past a bound its size does not grow with the number of events.
void WritePage(Job job, const Document& report, std::ostream& out);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_PAGE_PAGE_H_
