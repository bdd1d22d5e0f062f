// When a request must succeed: the promises of docs/pools.md, on made-up and recorded logs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "allocator/driver/sim/sim_driver.h"
#include "tests/bench/hard_logs.h"
#include "tools/replay/replayer.h"

namespace tarn::bench {
namespace {

constexpr Bytes kNoLimit = Bytes::Max();

struct Outcome {
  Bytes peak;
  std::optional<size_t> failed_at;  // The first event that failed, where the replay ends.
  std::string report;
};

Outcome Replay(const Workload& log, Bytes limit, size_t lag = 0) {
  SimDriver sim({.progress = lag == 0 ? Progress::kAtOnce : Progress::kLagging, .lag = lag});
  replay::Replayer replayer(sim, {.limit = limit}, [&](StreamHandle on) { sim.Use({}, on); });
  Outcome outcome;
  for (size_t i = 0; i < log.events.size() && !outcome.failed_at; ++i) {
    const Status status = replayer.Apply(log.events[i]);
    if (!status.ok()) outcome = {.failed_at = i, .report = std::string(status.message())};
  }
  outcome.peak = sim.PeakUsed();
  EXPECT_THAT(sim.Violations(), ::testing::IsEmpty());
  return outcome;
}

uint64_t Seeds() {
  const char* const count = std::getenv("TARN_ROOM_SEEDS");
  return count != nullptr ? std::stoull(count) : 40;
}

Bytes RoomFor(uint64_t seed) { return MiB(256) * (uint64_t{1} << seed % 9); }

std::vector<Workload> RecordedLogs() {
  std::vector<Workload> logs;
  for (const char* name :
       {"cupy_kmeans", "gnn_minibatch", "gpt2_varlen_train", "llama_generate",
        "llama_lora_checkpointed", "resnet50_train", "serving_4_streams", "serving_8_streams"}) {
    Result<Workload> log = LoadWorkload(std::string("bench/traces/") + name + ".csv.xz");
    TARN_CHECK(log.ok());
    logs.push_back(std::move(*log));
  }
  return logs;
}

// Two pages of the block's class.
Bytes MarginOf(Bytes size, Bytes limit) {
  const Bytes largest = size <= MiB(1) ? MiB(2) : size <= MiB(4) ? MiB(4) : MiB(64);
  return std::clamp(limit / 512, MiB(2), largest) * 2;
}

// Without the blocks that would leave less than the margin.
Workload WithinMargin(const Workload& log, Bytes limit) {
  Workload kept;
  std::vector<bool> is_kept(log.slots);
  Bytes needed;
  for (const trace::Event& event : log.events) {
    const Bytes cost = event.size + MarginOf(event.size, limit);
    if (event.action == trace::Action::kAllocate) is_kept[event.slot] = needed + cost <= limit;
    if (!is_kept[event.slot]) continue;
    needed = event.action == trace::Action::kAllocate ? needed + cost : needed - cost;
    kept.events.push_back(event);
  }
  return kept;
}

TEST(Room, SurvivorsOfAnySizeLeaveMostOfTheDeviceUsable) {
  for (const Bytes large : {MiB(31), MiB(127), MiB(1000)}) {
    for (const Bytes small : {Bytes(512), KiB(16), MiB(1), MiB(1) + KiB(1), MiB(3), MiB(4)}) {
      const Bytes survivors = small * (GiB(80).count() / (large + small).count());
      const Workload log = Survivors(GiB(80), large, small, GiB(79) - survivors);
      EXPECT_EQ(Replay(log, kNoLimit).report, "") << large.count() << ", " << small.count();
    }
  }
  for (const Bytes small : {MiB(5), MiB(9), MiB(20)}) {
    EXPECT_EQ(Replay(Survivors(GiB(78), MiB(127), small, GiB(56)), kNoLimit).report, "");
  }
}

TEST(Room, LastingSmallBlocksAmongChurningLargeOnesCostLittle) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Workload log = Scatter(seed, 32 + seed % 2 * 32, 2000);
    EXPECT_LE(Replay(log, kNoLimit).peak, log.peak_live * 112 / 100) << seed;
    EXPECT_EQ(Replay(log, log.peak_live * 105 / 100).report, "") << seed;
  }
}

TEST(Room, ARequestThatLeavesTheMarginSucceeds) {
  for (uint64_t seed = 0; seed < Seeds(); ++seed) {
    const Bytes limit = RoomFor(seed);
    const Workload log = WithinMargin(RandomLog(seed, limit), limit);
    EXPECT_EQ(Replay(log, limit, seed % 2 * 50).report, "") << "seed " << seed;
  }
}

TEST(Room, ALogRunsUnderItsOwnPeakAndUnderAnyLargerLimit) {
  std::vector<Workload> logs = RecordedLogs();
  for (uint64_t seed = 0; seed < Seeds(); ++seed)
    logs.push_back(RandomLog(seed, RoomFor(seed) / 2));
  logs.push_back(Scatter(1, 32, 2000));
  for (size_t i = 0; i < logs.size(); ++i) {
    const size_t lag = i % 2 * 50;
    const Outcome unlimited = Replay(logs[i], kNoLimit, lag);
    ASSERT_EQ(unlimited.report, "") << "log " << i;
    const Bytes peak = unlimited.peak;
    for (const Bytes limit : {peak, peak + MiB(2), peak * 9 / 8}) {
      const Outcome limited = Replay(logs[i], limit, lag);
      EXPECT_EQ(limited.report, "") << "log " << i;
      EXPECT_EQ(limited.peak, peak) << "log " << i;
    }
  }
}

TEST(Room, TheLimitThatAFailureAdvisesLetsThatRequestPass) {
  std::vector<Workload> logs = RecordedLogs();
  for (uint64_t seed = 0; seed < Seeds(); ++seed) logs.push_back(RandomLog(seed, RoomFor(seed)));
  for (size_t i = 0; i < logs.size(); ++i) {
    for (const uint64_t percent : {21, 60, 99}) {
      const Bytes limit = logs[i].peak_live * percent / 100;
      const Outcome failure = Replay(logs[i], limit);
      const std::string words = "Raise `limit` to ";
      const size_t at = failure.report.find(words);
      ASSERT_NE(at, std::string::npos) << failure.report;
      const Bytes advised = MiB(std::stoull(failure.report.substr(at + words.size())));
      EXPECT_GT(advised, limit);
      EXPECT_GT(Replay(logs[i], advised).failed_at.value_or(SIZE_MAX), failure.failed_at)
          << "log " << i << " under " << percent << "%";
    }
  }
}

}  // namespace
}  // namespace tarn::bench
