#include "preload/launch/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <string_view>
#include <vector>

#include "allocator/base/size_text.h"

namespace tarn::preload {
namespace {

std::string Counted(uint64_t count, std::string_view noun, std::string_view plural = "s") {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

std::string ServedLine(const Counters& counters) {
  std::vector<std::string> kinds;
  for (const auto& [served, noun] : {std::pair{&counters.device, "device allocation"},
                                     {&counters.ordered, "stream-ordered allocation"},
                                     {&counters.pinned, "pinned allocation"}}) {
    if (served->blocks == 0) continue;
    kinds.push_back(
        fmt::format("{} ({})", Counted(served->blocks, noun), FormatSize(Bytes(served->bytes))));
  }
  if (!kinds.empty()) {
    return fmt::format("tarn: served {} in {}\n", fmt::join(kinds, ", "),
                       Counted(counters.processes, "process", "es"));
  }
  if (counters.passed != 0) return "tarn: nothing was served\n";
  return "tarn: nothing was intercepted: the program made no CUDA allocation that Tarn serves, or "
         "it bypasses LD_PRELOAD\n";
}

}  // namespace

std::string Summarize(const Counters& counters, Frees frees, const Ending& ending) {
  std::string text = ServedLine(counters);
  if (counters.passed != 0) {
    text +=
        fmt::format("tarn: passed {} on to the driver\n", Counted(counters.passed, "allocation"));
  }
  if (counters.waiting_frees != 0) {
    text += fmt::format(
        frees == Frees::kWaiting
            ? fmt::runtime(
                  "tarn: {} waited {:.1f} ms for the device; --defer-free drops that wait\n")
            : fmt::runtime("tarn: {} took {:.1f} ms, with the wait for the device deferred\n"),
        Counted(counters.waiting_frees, "free"), static_cast<double>(counters.wait_ns) / 1e6);
  }
  if (counters.successful_retries != 0) {
    text += fmt::format("tarn: gave up the cache for {} that lacked memory\n",
                        Counted(counters.successful_retries, "driver call"));
  }
  // Many programs run out of memory on purpose, and carry on.
  const auto& failure = counters.last_failure;
  if (failure.front() != '\0' && (ending.exit_status != 0 || ending.signal != 0)) {
    text += fmt::format("tarn: the last shortage was in {}\n",
                        std::string_view(failure.data(), strnlen(failure.data(), failure.size())));
  }
  return text;
}

}  // namespace tarn::preload
