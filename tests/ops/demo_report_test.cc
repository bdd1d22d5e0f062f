// The demo's checks and tables.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include "tools/demo/report.h"
#include "tools/demo/verdict.h"

namespace tarn::demo {
namespace {

using Floats = std::vector<float>;

constexpr size_t kMiB = size_t{1} << 20;

std::vector<Outcome> TwoOutcomes() {
  return {
      {"slow", Nanoseconds(1.5e6), Nanoseconds(1.4e6), Nanoseconds(2e6), 100 * kMiB, 104 * kMiB},
      {"quick", Nanoseconds(1.2e5), Nanoseconds(9e4), Nanoseconds(1.3e5), 100 * kMiB, 128 * kMiB}};
}

const std::array<tarnStreamStats, 3> kStreams = {{
    {.stream_id = 7,
     .name = "solver",
     .alloc_time = {.calls = 4, .total_ns = 200},
     .free_time = {.calls = 3, .total_ns = 90},
     .op_time = {.calls = 3, .total_ns = 36'000}},
    {.stream_id = TARN_NO_STREAM, .name = "", .allocations = 12},
    {.stream_id = 9, .name = "", .zero_time = {.calls = 1, .total_ns = 2500}},
}};

TEST(FormatTime, KeepsThreeDigitsAcrossEachBoundary) {
  EXPECT_EQ(FormatTime(Nanoseconds(9.994)), "9.99 ns");
  EXPECT_EQ(FormatTime(Nanoseconds(9.996)), "10.0 ns");
  EXPECT_EQ(FormatTime(Nanoseconds(99.96)), "100 ns");
  EXPECT_EQ(FormatTime(Nanoseconds(999.6)), "1.00 us");
  EXPECT_EQ(FormatTime(Nanoseconds(1.25e6)), "1.25 ms");
  EXPECT_EQ(FormatTime(Nanoseconds(4e12)), "4000 s");
}

TEST(FormatComparison, RelatesTimeToTheFirstRowAndMemoryToTheLiveBytes) {
  EXPECT_EQ("\n" + FormatComparison(TwoOutcomes()), R"(
  Allocator                Iteration     Fastest, slowest  Speed-up   Memory taken   Over live
  slow                       1.50 ms     1.40 ms, 2.00 ms     1.00x     104.00 MiB       1.04x
  quick                       120 us      90.0 us, 130 us    12.50x     128.00 MiB       1.28x
)");
}

TEST(FormatStreams, ShowsOnlyStreamsThatWereTimed) {
  EXPECT_EQ("\n" + FormatStreams(kStreams), R"(
                      Alloc (host)         Free (host)       Zero (device)        Ops (device)
  Stream            calls     mean      calls     mean      calls     mean      calls     mean
  solver                4  50.0 ns          3  30.0 ns          0        -          3  12.0 us
  #9                    0        -          0        -          1  2.50 us          0        -
)");
}

TEST(FormatOps, GroupsByStreamWithTheLongestFirst) {
  const std::array<tarnOpStats, 3> ops = {{
      {9, "copy", {1, 50'000, 50'000, 50'000}},
      {7, "dot", {2, 6000, 2000, 4000}},
      {7, "gemv", {1, 30'000, 30'000, 30'000}},
  }};
  EXPECT_EQ("\n" + FormatOps(kStreams, ops), R"(
  Stream        Op                       Calls       Total        Mean         Min         Max
  solver        gemv                         1     30.0 us     30.0 us     30.0 us     30.0 us
  solver        dot                          2     6.00 us     3.00 us     2.00 us     4.00 us
  #9            copy                         1     50.0 us     50.0 us     50.0 us     50.0 us
)");
}

TEST(FormatOps, CutsLongNamesToFitAHundredColumns) {
  const std::string name(200, 'x');
  const std::array<tarnStreamStats, 1> streams = {{{.name = name.c_str(), .op_time = {1, 1}}}};
  const std::array<tarnOpStats, 1> ops = {{{0, name.c_str(), {1, 1}}}};
  std::istringstream text(FormatStreams(streams) + FormatOps(streams, ops));
  int lines = 0;
  for (std::string line; std::getline(text, line); ++lines) EXPECT_LE(line.size(), 100U) << line;
  EXPECT_EQ(lines, 5);
}

TEST(FormatVerdict, GivesTheWorstErrorsWhenAllPass) {
  std::vector<Outcome> outcomes = TwoOutcomes();
  outcomes[0].errors.from_truth = 2e-6;
  EXPECT_EQ(FormatVerdict(outcomes),
            "The results agree exactly, and the weights are within 2.0e-06 of the known ones.\n");
  outcomes[1].errors.from_reference = 3e-7;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "agree to within 3.0e-07", FormatVerdict(outcomes));
}

TEST(FormatVerdict, NamesEachFailure) {
  std::vector<Outcome> outcomes = TwoOutcomes();
  outcomes[0].errors.from_truth = 0.5;
  outcomes[1].errors.from_reference = std::numeric_limits<double>::infinity();
  EXPECT_EQ(FormatVerdict(outcomes),
            "FAILED: with slow, the weights are 5.0e-01 from the known ones.\n"
            "FAILED: with quick, the results are inf from the first run's.\n"
            "A relative error may be at most 1e-04.\n");
}

TEST(RelativeError, IsTheRatioOfTheNorms) {
  EXPECT_EQ(RelativeError(Floats{3, 4}, Floats{3, 4}), 0);
  EXPECT_DOUBLE_EQ(RelativeError(Floats{3, 5}, Floats{3, 4}), 0.2);
}

TEST(RelativeError, NeverPassesWhatCannotBeCompared) {
  EXPECT_TRUE(std::isinf(RelativeError(Floats{NAN, 4}, Floats{3, 4})));
  EXPECT_TRUE(std::isinf(RelativeError(Floats{0, 0}, Floats{0, 0})));
  EXPECT_TRUE(std::isinf(RelativeError(Floats{3}, Floats{3, 4})));
}

}  // namespace
}  // namespace tarn::demo
