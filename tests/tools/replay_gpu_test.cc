#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/gpu.h"
#include "tools/replay/replay.h"
#include "tools/replay/report.h"

namespace tarn::replay {
namespace {

constexpr const char* kTrace = "bench/traces/serving_4_streams.csv.xz";

TEST(ReplayOnGpu, CompletesAndTimesEveryStream) {
  TARN_SKIP_WITHOUT_GPU();
  const Result<Summary> summary = Replay(kTrace, {.kind = DeviceKind::kGpu}, {.limit = GiB(2)});
  ASSERT_TRUE(summary.ok()) << summary.status().message();
  EXPECT_EQ(summary->first_failure, "");
  EXPECT_EQ(summary->rows.events, 41096U);
  EXPECT_GE(summary->pool.peak_reserved, summary->peak_live);
  EXPECT_LE(summary->pool.peak_reserved, GiB(2));
  ASSERT_EQ(summary->streams.size(), 5U);
  for (const StreamStats& stream : summary->streams) {
    EXPECT_EQ(stream.times.allocate.calls, stream.counters.allocations) << stream.name;
  }
  EXPECT_THAT(TextReport(*summary), ::testing::HasSubstr("Mean alloc"));
}

}  // namespace
}  // namespace tarn::replay
