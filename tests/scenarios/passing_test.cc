// Memory passes between streams at little cost in fences and misses.
#include <cmath>
#include <deque>
#include <random>
#include <utility>
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

constexpr Bytes kLayer = MiB(100);
constexpr uint64_t kLayers = 48;

class Turns : public Scenario {
 protected:
  // Each layer's output is freed once the next is made. Returns the last, which is still live.
  static Range RunLayers(World& w, StreamHandle stream) {
    Range input = w.Allocate(kLayer, stream);
    for (uint64_t layer = 0; layer < kLayers; ++layer) {
      const Range output = w.Allocate(kLayer, stream);
      w.Use(input, stream);
      w.Use(output, stream);
      w.Free(input, stream);
      input = output;
    }
    return input;
  }

  // Each keeps a small block, so that no free is its stream's last. Returns the fences recorded.
  uint64_t TakeTurns(World& w, int turns) {
    while (streams_.size() < 2) w.Allocate(KiB(1), streams_.emplace_back(NewStream()));
    const uint64_t before = w.Stats().calls.fences;
    for (int turn = 0; turn < turns; ++turn) {
      for (const StreamHandle stream : streams_) {
        w.Free(RunLayers(w, stream), stream);
        w.Synchronize(stream);
      }
    }
    return w.Stats().calls.fences - before;
  }

  std::vector<StreamHandle> streams_;
};
TARN_RUN_AT_EACH_PACE(Turns);

TEST_P(Turns, FencesThinOutOnceTheStreamsRestAlikeAndMemoryStillPasses) {
  World& w = Start();
  TakeTurns(w, 2);
  EXPECT_GE(TakeTurns(w, 1), 2 * kLayers);
  TakeTurns(w, 8);
  const Bytes reserved = w.Stats().reserved;
  EXPECT_LE(TakeTurns(w, 4), 4 * 2 * kLayers / 8);
  EXPECT_EQ(w.Stats().reserved, reserved);
  EXPECT_LT(reserved, kLayer * 3);
}

TEST_P(Turns, AStreamThatStopsHigherThanUsualKeepsItsUnfinishedBytesAndFencesInFullAgain) {
  World& w = Start();
  TakeTurns(w, 12);
  const StreamHandle stopped = streams_[0];
  w.Hold(stopped);
  const Range kept = RunLayers(w, stopped);
  const Range unfinished = w.Cycle(kLayer, stopped);
  EXPECT_FALSE(w.sim().ShareBytes(unfinished, w.Allocate(kLayer, streams_[1])));

  w.Go(stopped);
  const uint64_t before = w.Stats().calls.fences;
  w.Free(RunLayers(w, stopped), stopped);
  EXPECT_GE(w.Stats().calls.fences - before, kLayers);
  w.Free(kept, stopped);
}

TEST_P(Turns, ASeparateBackingReusesNothingEvenWhileOtherStreamsLag) {
  World& w = Start({}, {.backing = Backing::kSeparate});
  const StreamHandle lagging = NewStream();
  const StreamHandle s = NewStream();
  w.Hold(lagging);
  w.Cycle(MiB(32), lagging);
  const Range freed = w.Cycle(MiB(32), s);
  EXPECT_FALSE(w.sim().ShareBytes(freed, w.Allocate(MiB(20), s)));
}

class SmallBlocks : public Scenario {
 protected:
  struct Owner {
    StreamHandle stream{};
    std::vector<Range> blocks;
  };

  // Streams in random order each replace one of their 64 blocks. Returns the misses.
  uint64_t Churn(World& w, int calls) {
    w.CheckEvery(1000);
    while (owners_.size() < 16) owners_.push_back({NewStream(), {}});
    const uint64_t before = w.Stats().calls.misses;
    for (int call = 0; call < calls; ++call) {
      Owner& owner = owners_[random_() % owners_.size()];
      if (owner.blocks.size() == 64) {
        std::swap(owner.blocks[random_() % 64], owner.blocks.back());
        w.Free(owner.blocks.back(), owner.stream);
        owner.blocks.pop_back();
      }
      const double size = std::exp2(std::uniform_real_distribution(8.0, 14.0)(random_));
      owner.blocks.push_back(w.Allocate(Bytes(static_cast<uint64_t>(size)), owner.stream));
    }
    return w.Stats().calls.misses - before;
  }

  std::vector<Owner> owners_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): failures must repeat.
};
INSTANTIATE_TEST_SUITE_P(, SmallBlocks, testing::Values(kPaces[0]),
                         testing::PrintToStringParamName());

TEST_P(SmallBlocks, ManyStreamsStopTakingThemFromEachOther) {
  World& w = Start();
  Churn(w, 8000);
  EXPECT_LE(Churn(w, 4000), 4U);
  EXPECT_LE(w.Stats().reserved, MiB(2) * owners_.size());
}

TEST_P(SmallBlocks, NorDoLargeOnesOnStreamsInRandomOrderFillTheDevice) {
  World& w = Start();
  w.CheckEvery(1000);
  while (owners_.size() < 8) owners_.push_back({NewStream(), std::vector<Range>(16)});
  for (int call = 0; call < 6000; ++call) {
    Owner& owner = owners_[random_() % owners_.size()];
    Range& block = owner.blocks[random_() % owner.blocks.size()];
    w.Free(block, owner.stream);
    block = w.Allocate(MiB(1) * (1 + random_() % (2U << random_() % 6)), owner.stream);
  }
  EXPECT_LE(w.Stats().reserved, w.Stats().calls.peak_live * 2);
}

TEST_P(SmallBlocks, WhatTheirStreamsKeepIsGivenUpWhenRoomRunsOut) {
  World& w = Start({.capacity = MiB(64)});
  Churn(w, 4000);
  for (const Owner& owner : owners_) {
    for (const Range block : owner.blocks) w.Free(block, owner.stream);
  }
  w.Allocate(MiB(64), NewStream());
}

TEST_P(SmallBlocks, AStreamForEachRequestLeavesNothingBehindThoughItsResultOutlivesIt) {
  World& w = Start();
  w.CheckEvery(1000);
  const StreamHandle main = NewStream();
  w.Cycle(MiB(1), main);
  std::deque<Range> results;
  for (int request = 0; request < 1500; ++request) {
    const StreamHandle s = NewStream();
    results.push_back(w.Allocate(KiB(4), s));
    w.Cycle(KiB(100), s);
    w.Synchronize(s);
    w.DestroyStream(s);
    if (results.size() <= 16) continue;
    w.Free(results.front(), main);
    results.pop_front();
  }
  EXPECT_LE(w.allocator().StatsByStream().size(), 300U);
  EXPECT_LE(w.sim().PeakUsed(), MiB(8));
}

TEST_P(SmallBlocks, OneOfManyStreamsGetsALargeBlockBackWithNoGrowth) {
  World& w = Start();
  for (int stream = 0; stream < 300; ++stream) w.Promise(NewStream());
  const StreamHandle s = NewStream();
  w.Hold(s);
  w.Cycle(MiB(5), s);
  const Range first = w.Allocate(MiB(5) + Bytes(4), s);
  w.Allocate(MiB(5), s);
  w.Free(first, s);
  const Bytes reserved = w.Stats().reserved;
  EXPECT_EQ(w.Allocate(first.size, s), first);
  EXPECT_EQ(w.Stats().reserved, reserved);
}

TEST_P(SmallBlocks, AMissAsksAboutFewOfManyStreams) {
  World& w = Start();
  w.CheckEvery(1000);
  std::vector<std::pair<StreamHandle, Range>> owners(1000);
  for (auto& [s, block] : owners) block = w.Allocate(KiB(4), s = NewStream());
  for (const auto& [s, block] : owners) w.Free(block, s);
  const StreamHandle s = owners.front().first;
  const uint64_t before = w.sim().calls().Count(DriverCall::kQueryEvent);
  w.Allocate(MiB(64), s);
  EXPECT_LE(w.sim().calls().Count(DriverCall::kQueryEvent) - before, 256U);
}

TEST_P(SmallBlocks, AStreamThatKeepsThemStillLearnsToFenceItsLastFree) {
  World& w = Start();
  const StreamHandle busy = NewStream();
  const StreamHandle other = NewStream();
  const Range last = w.Allocate(KiB(1), busy);
  for (int look = 0; look < 12; ++look) {
    w.Cycle(KiB(1), busy);
    w.Allocate(MiB(2), other);
  }
  // Each run outlasts the fences that one look asks for at first.
  w.CheckEvery(1000);
  for (int run = 0; run < 2; ++run) {
    w.Allocate(MiB(2), other);
    for (int pair = 0; pair < 5000; ++pair) w.Cycle(MiB(1), busy);
  }
  const uint64_t before = w.Stats().calls.fences;
  w.Free(last, busy);
  EXPECT_EQ(w.Stats().calls.fences - before, 1U);
}

}  // namespace
}  // namespace tarn::test_support
