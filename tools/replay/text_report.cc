#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "allocator/base/size_text.h"
#include "tools/replay/report.h"

namespace tarn::replay {
namespace {

constexpr size_t kMaxStreamRows = 32;

std::string Line(std::string_view label, const std::string& value) {
  return fmt::format("{:<20}{}\n", label, value);
}

std::string DeviceText(const Summary& summary) {
  const Device& device = summary.device;
  const std::string size = FormatSize(device.capacity);
  if (device.kind == DeviceKind::kGpu) return "GPU, " + size;
  if (device.lag == 0) return fmt::format("simulated, {}; work finishes at once", size);
  return fmt::format("simulated, {}; work finishes {} events late", size, device.lag);
}

std::string ReservedText(const Summary& summary) {
  const Bytes reserved = summary.pool.peak_reserved;
  if (!summary.peak_live) return FormatSize(reserved);
  return fmt::format("{}, {:.3f} times peak live", FormatSize(reserved),
                     static_cast<double>(reserved.count()) / summary.peak_live.count());
}

std::string OverflowLines(const Summary& summary) {
  const OverflowStats& overflow = summary.pool.overflow;
  std::string text;
  if (overflow.limit) {
    text = Line("Overflowed", fmt::format("{} allocations, {} at the peak", overflow.allocations,
                                          FormatSize(overflow.peak_live)));
  }
  const Bytes needed = summary.overflow_needed.value_or(Bytes());
  if (!needed) return text;
  return text +
         Line("Host memory needed",
              fmt::format("overflow={}MiB", RoundUp(needed, MiB(1)).count() / MiB(1).count()));
}

std::string Totals(const Summary& summary) {
  const PoolStats& pool = summary.pool;
  return Line("Device", DeviceText(summary)) +
         (pool.limit == Bytes::Max() ? "" : Line("Limit", FormatSize(pool.limit))) +
         Line("Events", std::to_string(summary.rows.events)) +
         Line("Peak live", FormatSize(summary.peak_live)) +
         Line("Peak reserved", ReservedText(summary)) +
         Line("Failed allocations", std::to_string(summary.failed_allocations)) +
         OverflowLines(summary) + Line("Live at the end", FormatSize(summary.live_at_end)) +
         Line("Pages", fmt::format("{} created, {} moved, {} released", pool.calls.pages.created,
                                   pool.calls.pages.moved, pool.calls.pages.released)) +
         Line("Waits", std::to_string(pool.calls.pages.waits));
}

std::string MeanTime(const Timing& timing) {
  return timing.calls == 0 ? "-" : fmt::format("{} ns", timing.total.count() / timing.calls);
}

std::string StreamTable(const Summary& summary) {
  if (summary.streams.empty()) return "";
  const bool timed = summary.device.kind == DeviceKind::kGpu;
  constexpr std::string_view kCounts = "{:<18}{:>13}{:>11}{:>13}{:>14}{:>10}";
  constexpr std::string_view kTimes = "{:>13}{:>13}";

  std::string text = '\n' + fmt::format(kCounts, "Stream", "Allocations", "Frees", "Peak live",
                                        "Cache misses", "Fences");
  text += (timed ? fmt::format(kTimes, "Mean alloc", "Mean free") : "") + '\n';
  const size_t shown = std::min(summary.streams.size(), kMaxStreamRows);
  for (size_t i = 0; i < shown; ++i) {
    const StreamStats& stream = summary.streams[i];
    const StreamCounters& counters = stream.counters;
    const StreamTimes& times = stream.times;
    text += fmt::format(kCounts, stream.name, counters.allocations, counters.frees,
                        FormatSize(counters.peak_live), counters.misses, counters.fences);
    if (timed) text += fmt::format(kTimes, MeanTime(times.allocate), MeanTime(times.free));
    text += '\n';
  }
  if (shown < summary.streams.size()) {
    text += fmt::format("and {} more; --format json lists all\n", summary.streams.size() - shown);
  }
  return text;
}

}  // namespace

std::string TextReport(const Summary& summary) { return Totals(summary) + StreamTable(summary); }

}  // namespace tarn::replay
