// The demo's tables, as text of at most 100 columns.
#ifndef TARN_TOOLS_DEMO_REPORT_H_
#define TARN_TOOLS_DEMO_REPORT_H_

#include <chrono>
#include <cstddef>
#include <span>
#include <string>

#include "tarn/tarn.h"
#include "tools/demo/verdict.h"

namespace tarn::demo {

using Nanoseconds = std::chrono::duration<double, std::nano>;

// How the workload ran on one allocator.
struct Outcome {
  std::string allocator;
  Nanoseconds iteration_time{};  // In the median pass.
  Nanoseconds fastest{};
  Nanoseconds slowest{};
  size_t peak_live = 0;
  size_t peak_taken = 0;
  Errors errors;
};

// Three significant digits, as "48.0 ns" or "1.25 ms".
std::string FormatTime(Nanoseconds time);

// Speed-ups are over the first outcome.
std::string FormatComparison(std::span<const Outcome> outcomes);

// A line for each failed check, or one that says that all passed.
std::string FormatVerdict(std::span<const Outcome> outcomes);

// Leaves out streams on which nothing was timed.
std::string FormatStreams(std::span<const tarnStreamStats> streams);

// By stream, and within a stream by total time.
std::string FormatOps(std::span<const tarnStreamStats> streams, std::span<const tarnOpStats> ops);

}  // namespace tarn::demo

#endif  // TARN_TOOLS_DEMO_REPORT_H_
