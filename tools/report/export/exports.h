// A profile in other tools' formats.
#ifndef TARN_TOOLS_REPORT_EXPORT_EXPORTS_H_
#define TARN_TOOLS_REPORT_EXPORT_EXPORTS_H_

#include <cstdint>
#include <ostream>

#include "tools/report/analysis/analysis.h"

namespace tarn::report {

// The selected events, in Chrome's trace event format, which Perfetto opens.
void WritePerfetto(Job job, std::ostream& out);

// All of one device's allocations and frees, in RMM's log format.
void WriteRmmLog(const Profile& profile, uint32_t device, std::ostream& out);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_EXPORT_EXPORTS_H_
