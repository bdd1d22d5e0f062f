// What held memory over time, as the page needs it.
#ifndef TARN_TOOLS_REPORT_PAGE_MEMORY_DATA_H_
#define TARN_TOOLS_REPORT_PAGE_MEMORY_DATA_H_

#include <string>

#include "tools/report/analysis/analysis.h"

namespace tarn::report {

// A JSON array with an object for each device of each process, which memory_model.js reads:
//   label, end, capacity
//   limit      The latest of the pool that reserved most, or 0.
//   names      Text, which the others refer to by index. The first is empty.
//   groups     [tag, stream, pool, frame...] for blocks that agree in those. The call site is
//   first. times, live, reserved   For each moment. changes    For each moment, a flat list of
//   group, bytes gained and blocks gained since the last. largest    [first moment, last moment,
//   size, group, stream, time of allocation] for each block
//              that is among the largest at some moment. It is live from the first to the last.
//   failures   [time, size, limit]
std::string MemoryJson(Job job);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_PAGE_MEMORY_DATA_H_
