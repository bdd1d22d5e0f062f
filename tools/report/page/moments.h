// Chooses the moments at which the page knows what was live.
#ifndef TARN_TOOLS_REPORT_PAGE_MOMENTS_H_
#define TARN_TOOLS_REPORT_PAGE_MOMENTS_H_

#include <cstddef>
#include <vector>

#include "tools/report/analysis/analysis.h"

namespace tarn::report {

// The page marks each process's latest ones.
inline constexpr size_t kMostFailuresMarked = 200;

// A moment is the number of events that a MemoryWalk has applied. They are in order, and each is
// within the selection or the last before it.
//
// It cuts each device's events into `stretches` of equal time and as many of equal count. Of each
// piece it keeps the highest live bytes, the highest reserved bytes and the end, and it keeps what
// each failure saw. So no peak is lost, and with a stretch for each event nothing is.
std::vector<size_t> ChooseMoments(const Analysis& analysis, size_t stretches);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_PAGE_MOMENTS_H_
