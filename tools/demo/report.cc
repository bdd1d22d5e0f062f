#include "tools/demo/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "allocator/base/size_text.h"

namespace tarn::demo {
namespace {

std::string NameOf(const tarnStreamStats& stream) {
  if (*stream.name != '\0') return stream.name;
  if (stream.stream_id == TARN_NO_STREAM) return "(none)";
  return fmt::format("#{}", stream.stream_id);
}

std::string FormatNs(uint64_t ns) { return FormatTime(Nanoseconds(static_cast<double>(ns))); }

std::string FormatMean(const tarnTiming& timing) {
  if (timing.calls == 0) return "-";
  return FormatTime(Nanoseconds(static_cast<double>(timing.total_ns)) / timing.calls);
}

}  // namespace

std::string FormatTime(Nanoseconds time) {
  constexpr std::array kUnits = {"ns", "us", "ms", "s"};
  double number = time.count();
  size_t unit = 0;
  for (; number >= 999.5 && unit + 1 < kUnits.size(); ++unit) number /= 1000;
  const int decimals = number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", number, decimals, kUnits.at(unit));
}

std::string FormatComparison(std::span<const Outcome> outcomes) {
  constexpr std::string_view kRow = "  {:<24}{:>10}{:>21}{:>10}{:>15}{:>12}\n";
  std::string text = fmt::format(kRow, "Allocator", "Iteration", "Fastest, slowest", "Speed-up",
                                 "Memory taken", "Over live");
  for (const Outcome& outcome : outcomes) {
    const double speed_up = outcomes.front().iteration_time / outcome.iteration_time;
    const double over_live =
        static_cast<double>(outcome.peak_taken) / static_cast<double>(outcome.peak_live);
    text += fmt::format(kRow, outcome.allocator, FormatTime(outcome.iteration_time),
                        FormatTime(outcome.fastest) + ", " + FormatTime(outcome.slowest),
                        fmt::format("{:.2f}x", speed_up), FormatSize(Bytes(outcome.peak_taken)),
                        fmt::format("{:.2f}x", over_live));
  }
  return text;
}

std::string FormatVerdict(std::span<const Outcome> outcomes) {
  std::string failures;
  Errors worst;
  for (const Outcome& outcome : outcomes) {
    const Errors& errors = outcome.errors;
    if (!errors.converged()) {
      failures += fmt::format("FAILED: with {}, the weights are {:.1e} from the known ones.\n",
                              outcome.allocator, errors.from_truth);
    }
    if (!errors.agreed()) {
      failures += fmt::format("FAILED: with {}, the results are {:.1e} from the first run's.\n",
                              outcome.allocator, errors.from_reference);
    }
    worst.from_truth = std::max(worst.from_truth, errors.from_truth);
    worst.from_reference = std::max(worst.from_reference, errors.from_reference);
  }
  if (!failures.empty()) {
    return failures + fmt::format("A relative error may be at most {:.0e}.\n", Errors::kTolerance);
  }
  const std::string agreement =
      worst.from_reference == 0 ? "exactly" : fmt::format("to within {:.1e}", worst.from_reference);
  return fmt::format("The results agree {}, and the weights are within {:.1e} of the known ones.\n",
                     agreement, worst.from_truth);
}

std::string FormatStreams(std::span<const tarnStreamStats> streams) {
  constexpr std::string_view kCell = "{:>11}{:>9}";
  std::string text = fmt::format("  {:<12}{:>20}{:>20}{:>20}{:>20}\n  {:<12}", "", "Alloc (host)",
                                 "Free (host)", "Zero (device)", "Ops (device)", "Stream");
  for (int i = 0; i < 4; ++i) text += fmt::format(kCell, "calls", "mean");
  text += '\n';
  for (const tarnStreamStats& stream : streams) {
    const std::array timings = {stream.alloc_time, stream.free_time, stream.zero_time,
                                stream.op_time};
    if (std::ranges::none_of(timings, [](const tarnTiming& t) { return t.calls > 0; })) continue;
    text += fmt::format("  {:<12.12}", NameOf(stream));
    for (const tarnTiming& timing : timings) {
      text += fmt::format(kCell, timing.calls, FormatMean(timing));
    }
    text += '\n';
  }
  return text;
}

std::string FormatOps(std::span<const tarnStreamStats> streams, std::span<const tarnOpStats> ops) {
  constexpr std::string_view kRow = "  {:<12.12}  {:<20.20}{:>10}{:>12}{:>12}{:>12}{:>12}\n";
  std::vector<tarnOpStats> sorted(ops.begin(), ops.end());
  std::ranges::sort(sorted, std::greater(), [](const tarnOpStats& op) { return op.time.total_ns; });
  std::string text = fmt::format(kRow, "Stream", "Op", "Calls", "Total", "Mean", "Min", "Max");
  for (const tarnStreamStats& stream : streams) {
    for (const tarnOpStats& op : sorted) {
      if (op.stream_id != stream.stream_id) continue;
      text += fmt::format(kRow, NameOf(stream), op.name, op.time.calls, FormatNs(op.time.total_ns),
                          FormatMean(op.time), FormatNs(op.time.min_ns), FormatNs(op.time.max_ns));
    }
  }
  return text;
}

}  // namespace tarn::demo
