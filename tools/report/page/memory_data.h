// What held memory over time, as the page needs it.
#ifndef TARN_TOOLS_REPORT_PAGE_MEMORY_DATA_H_
#define TARN_TOOLS_REPORT_PAGE_MEMORY_DATA_H_

#include <string>

#include "tools/report/analysis/analysis.h"

namespace tarn::report {

// A JSON array with an object for each device of each process, which memory_model.js reads:
// - label, end, capacity
// - limit: the latest of the pool that reserved most, or 0.
// - names: text, which the others refer to by index. The first is empty.
// - groups: [tag, stream, pool, operator, module, module in every layer, frame...] for blocks that
//   agree in those. The call site is the first frame.
// - times, live, reserved: for each moment.
// - changes: for each moment, a flat list of group, bytes gained and blocks gained since the last.
// - largest: [first moment, last moment, size, group, stream, time of allocation] for each block
//   that is among the largest at some moment. It is live from the first to the last.
// - failures: [time, size, limit]
std::string MemoryJson(Job job);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_PAGE_MEMORY_DATA_H_
