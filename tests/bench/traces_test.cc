// Checks the pool's driver calls and peak bytes on the bundled traces, on the simulated device.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <deque>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "allocator/driver/sim/sim_driver.h"
#include "bench/harness/workload.h"
#include "tools/replay/replayer.h"

namespace tarn::bench {
namespace {

struct Trace {
  const char* name;
  size_t events;
  int peak_live_mib;
};

void PrintTo(const Trace& trace, std::ostream* out) { *out << trace.name; }

constexpr std::array<Trace, 8> kTraces = {{{"cupy_kmeans", 19255, 1366},
                                           {"gnn_minibatch", 27554, 8979},
                                           {"gpt2_varlen_train", 115309, 19726},
                                           {"llama_generate", 133759, 1723},
                                           {"llama_lora_checkpointed", 75804, 7222},
                                           {"resnet50_train", 19565, 5726},
                                           {"serving_4_streams", 41096, 1626},
                                           {"serving_8_streams", 41720, 1463}}};
constexpr const Trace& kFourStreams = kTraces[6];

const Workload& WorkloadOf(const Trace& trace) {
  static std::map<std::string, Workload> cache;
  if (!cache.contains(trace.name)) {
    Result<Workload> workload = LoadWorkload(std::string("bench/traces/") + trace.name + ".csv.xz");
    TARN_CHECK(workload.ok());
    cache[trace.name] = std::move(*workload);
  }
  return cache.at(trace.name);
}

Status Pass(replay::Replayer& replayer, const Workload& workload) {
  for (const auto* events : {&workload.events, &workload.closing_frees}) {
    for (const trace::Event& event : *events) TARN_RETURN_IF_ERROR(replayer.Apply(event));
  }
  return {};
}

struct PassCounts {
  double taken = 0;          // The device's peak so far, over peak live.
  uint64_t mappings = 0;     // One for each page created or moved.
  uint64_t other_calls = 0;  // All but the one question about the stream that each event asks.
};

const std::array<PassCounts, 5>& FivePasses(const Trace& trace) {
  static std::map<std::string, std::array<PassCounts, 5>> cache;
  if (cache.contains(trace.name)) return cache.at(trace.name);

  const Workload& workload = WorkloadOf(trace);
  SimDriver sim;
  replay::Replayer replayer(sim, Options());
  const auto mappings = [&] { return sim.calls().Count(DriverCall::kMap); };
  const auto others = [&] {
    return sim.calls().Total() - sim.calls().Count(DriverCall::kIdentify);
  };
  for (PassCounts& pass : cache[trace.name]) {
    const PassCounts before = {0, mappings(), others()};
    EXPECT_EQ(Pass(replayer, workload).message(), "") << trace.name;
    pass = {static_cast<double>(sim.PeakUsed().count()) / workload.peak_live.count(),
            mappings() - before.mappings, others() - before.other_calls};
  }
  EXPECT_THAT(sim.Violations(), ::testing::IsEmpty()) << trace.name;
  return cache.at(trace.name);
}

// Of the three passes after the first, which are those that the benchmark times.
uint64_t WarmMedian(const Trace& trace, uint64_t PassCounts::* count) {
  const auto& passes = FivePasses(trace);
  std::array counts = {passes[1].*count, passes[2].*count, passes[3].*count};
  std::ranges::sort(counts);
  return counts[1];
}

class TraceTest : public ::testing::TestWithParam<Trace> {};

TEST_P(TraceTest, IsAsItsReadmeSays) {
  const Workload& workload = WorkloadOf(GetParam());
  EXPECT_EQ(workload.events.size(), GetParam().events);
  EXPECT_NEAR(workload.peak_live.count() / 0x1p20, GetParam().peak_live_mib, 0.5);
}

TEST_P(TraceTest, TakesLittleMoreThanIsLive) {
  EXPECT_LE(FivePasses(GetParam()).front().taken, 1.05);
  EXPECT_LE(FivePasses(GetParam()).back().taken, 1.05);
}

TEST_P(TraceTest, CompletesInLittleRoom) {
  const Workload& workload = WorkloadOf(GetParam());
  const Bytes room = workload.peak_live * (workload.peak_live < GiB(2) ? 106 : 103) / 100;
  const Bytes capacity = GiB(80);
  SimDriver sim({.capacity = capacity, .held_by_others = capacity - RoundDown(room, MiB(2))});
  replay::Replayer replayer(sim, Options());
  EXPECT_EQ(Pass(replayer, workload).message(), "");
  EXPECT_THAT(sim.Violations(), ::testing::IsEmpty());
}

TEST_P(TraceTest, ReplaysAlikeHoweverFastTheClockRuns) {
  const Workload& workload = WorkloadOf(GetParam());
  SimDriver sim;
  replay::Replayer replayer(sim, Options(),
                            [&](StreamHandle) { sim.Advance(std::chrono::seconds(1)); });
  for (const PassCounts& pass : FivePasses(GetParam())) {
    const uint64_t before = sim.calls().Count(DriverCall::kMap);
    EXPECT_EQ(Pass(replayer, workload).message(), "");
    EXPECT_EQ(sim.calls().Count(DriverCall::kMap) - before, pass.mappings);
    EXPECT_EQ(static_cast<double>(sim.PeakUsed().count()) / workload.peak_live.count(), pass.taken);
  }
}

// On a GPU the fastest peer takes about 350 ns an event, and a hit 85. A mapping costs 45 µs and a
// fence's call 180 ns, so these bounds leave every trace faster than that peer.
TEST_P(TraceTest, AsksLittleOfTheDriverOnceWarm) {
  EXPECT_LE(WarmMedian(GetParam(), &PassCounts::mappings), GetParam().events / 300);
  EXPECT_LE(WarmMedian(GetParam(), &PassCounts::other_calls), GetParam().events / 10);
}

// To be three times as fast on average, a program with one stream has to stop calling the driver.
TEST(Traces, WithOneStreamMapNothingInTheMedianWarmPass) {
  for (const Trace& trace : kTraces) {
    if (WorkloadOf(trace).streams > 1) continue;
    EXPECT_EQ(WarmMedian(trace, &PassCounts::mappings), 0) << trace.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Bundled, TraceTest, ::testing::ValuesIn(kTraces),
                         ::testing::PrintToStringParamName());

// What any allocator that never waits needs: the sum of each stream's most live bytes within the
// last `lag` events, at its largest.
Bytes LeastWithoutWaiting(const Workload& workload, size_t lag) {
  std::vector<Bytes> live(workload.streams);
  std::vector<std::deque<std::pair<size_t, Bytes>>> peaks(workload.streams);  // Falling.
  Bytes least;
  for (size_t now = 0; now < workload.events.size(); ++now) {
    const trace::Event& event = workload.events[now];
    Bytes& own = live[event.stream];
    own = event.action == trace::Action::kAllocate ? own + event.size : own - event.size;
    auto& recent = peaks[event.stream];
    while (!recent.empty() && recent.back().second <= own) recent.pop_back();
    recent.emplace_back(now, own);
    Bytes needed;
    for (auto& each : peaks) {
      while (each.size() > 1 && each.front().first + lag < now) each.pop_front();
      if (!each.empty()) needed += each.front().second;
    }
    least = std::max(least, needed);
  }
  return least;
}

TEST(Traces, BusyStreamsTakeLittleMoreThanTheirUnfinishedWorkUses) {
  const Workload& workload = WorkloadOf(kFourStreams);
  for (const size_t lag : {1000, 4000, 8000}) {
    SimDriver sim({.progress = Progress::kLagging, .lag = lag});
    replay::Replayer replayer(sim, Options(), [&](StreamHandle stream) { sim.Use({}, stream); });
    EXPECT_EQ(Pass(replayer, workload).message(), "");
    EXPECT_LE(sim.PeakUsed(), LeastWithoutWaiting(workload, lag) * 125 / 100) << lag;
  }
}

// The device drains between passes, as a server's does between bursts of requests.
TEST(Traces, BusyStreamsDoNotGrowWithEachBurst) {
  constexpr size_t kLag = 4000;
  const Workload& workload = WorkloadOf(kFourStreams);
  SimDriver sim({.progress = Progress::kLagging, .lag = kLag});
  replay::Replayer replayer(sim, Options(), [&](StreamHandle stream) { sim.Use({}, stream); });
  for (int pass = 0; pass < 6; ++pass) {
    EXPECT_EQ(Pass(replayer, workload).message(), "");
    sim.FinishAll();
  }
  EXPECT_LE(sim.PeakUsed(), LeastWithoutWaiting(workload, kLag) * 140 / 100);
}

TEST(Traces, TakeLittleMoreThanIsLiveOnAverage) {
  double after_one = 1;
  double after_five = 1;
  for (const Trace& trace : kTraces) {
    after_one *= FivePasses(trace).front().taken;
    after_five *= FivePasses(trace).back().taken;
  }
  EXPECT_LE(std::pow(after_one, 1.0 / kTraces.size()), 1.02);
  EXPECT_LE(std::pow(after_five, 1.0 / kTraces.size()), 1.03);
}

}  // namespace
}  // namespace tarn::bench
