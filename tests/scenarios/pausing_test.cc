// Pausing and resuming a pool, and the calls that are made in between.
#include "tests/scenarios/pausing.h"

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

namespace tarn::test_support {
namespace {

using Pausing = PausingScenario;
TARN_RUN_AT_EACH_PACE(Pausing);

TEST_P(Pausing, AllMemoryGoesBackAndOnlyLiveBytesAreCopied) {
  World& w = StartWithPool();
  Bytes live;
  for (const Bytes size : {Bytes(512), KiB(300), MiB(3), MiB(700), MiB(5) + KiB(1)}) {
    live += Marked(size).size;
    w.Cycle(size * 2, stream(), pool());
  }
  w.Hold(stream());
  live += Marked(MiB(8)).size;
  GoOnWait();
  TARN_ASSERT_OK(w.Pause(pool()));
  TARN_ASSERT_OK(w.Pause(pool(), PauseMode::kDrop));
  EXPECT_EQ(w.sim().Used(), Bytes());
  EXPECT_EQ(w.sim().Copied(), live);
  EXPECT_EQ(Stats().host_copy, live);
  EXPECT_EQ(Stats().host_buffers, RoundUp(live, MiB(2)));
  const Bytes paused = Stats().paused;
  EXPECT_LT(paused, live + MiB(128)) << "Idle pages would come back";

  TARN_ASSERT_OK(w.Resume(pool()));
  TARN_ASSERT_OK(w.Resume(pool()));
  EXPECT_EQ(w.sim().Used(), paused);
  EXPECT_EQ(w.sim().Copied(), live * 2);
  Marked(MiB(40));
  ExpectContents();
}

TEST_P(Pausing, DroppingCopiesNothingAndLaterCyclesUseFewerPages) {
  World& w = StartWithPool();
  const Range block = w.Allocate(GiB(64), stream(), pool());
  const size_t pages = w.sim().Resources().pages;
  TARN_ASSERT_OK(w.Pause(pool(), PauseMode::kDrop));
  EXPECT_EQ(w.sim().calls().Count(DriverCall::kUnmap), 1U);
  EXPECT_EQ(w.sim().Used() + w.sim().HostUsed(), Bytes());
  const uint64_t grants = w.sim().calls().Count(DriverCall::kGrantAccess);
  TARN_ASSERT_OK(w.Resume(pool()));
  EXPECT_EQ(w.sim().calls().Count(DriverCall::kGrantAccess), grants + 1);
  EXPECT_LE(w.sim().Resources().pages, pages / 4 + 1);
  EXPECT_EQ(w.sim().Copied(), Bytes());
  w.Free(block, stream());
  w.Trim();
  EXPECT_EQ(w.sim().Used(), Bytes());
}

TEST_P(Pausing, AViewComesBackWithEveryPeersAccess) {
  World& w = StartWithPool({.devices = 3}, {.limit = MiB(128)});
  TARN_ASSERT_OK(w.allocator().EnableAccess(pool(), DeviceId{1}));
  const Range moved = MarkedInView();
  const Range at_home = Marked(KiB(1));
  TARN_ASSERT_OK(w.Pause(pool()));
  EXPECT_EQ(w.sim().Resources().pages, 0U);
  TARN_ASSERT_OK(w.allocator().EnableAccess(pool(), DeviceId{2}));
  TARN_ASSERT_OK(w.Resume(pool()));
  ExpectContents();
  for (const DeviceId peer : {DeviceId{1}, DeviceId{2}}) {
    EXPECT_TRUE(w.sim().IsAccessible(moved, peer));
    EXPECT_TRUE(w.sim().IsAccessible(at_home, peer));
  }
}

TEST_P(Pausing, TheCopyReadsAsTheBlockDidAtHomeInAViewAndBetweenGuards) {
  for (const bool debug : {false, true}) {
    World& w = StartWithPool(
        {}, {.limit = MiB(debug ? 256 : 128), .debug = debug ? DebugMode::kOn : DebugMode::kOff});
    const Range large = debug ? Marked(MiB(60)) : MarkedInView();
    const Range small = Marked(Bytes(1000));
    // Most of the large block, so that the read starts and ends inside a piece.
    const std::array parts = {Range{large.start + Bytes(3), large.size / 4 * 3},
                              Range{large.end() - MiB(15), MiB(15)}, small};
    std::vector<std::shared_ptr<const std::vector<uint8_t>>> before;
    before.reserve(parts.size());
    for (const Range part : parts) before.push_back(w.sim().Load(part, stream()));
    TARN_ASSERT_OK(w.Pause(pool()));
    for (size_t i = 0; i < parts.size(); ++i) {
      std::vector<uint8_t> bytes(parts.at(i).size.count());
      const Result<bool> read = w.allocator().ReadPaused(parts.at(i), bytes.data());
      EXPECT_TRUE(read.ok() && *read && bytes == *before[i]) << "Part " << i;
    }
    TARN_ASSERT_OK(w.Resume(pool()));
    ExpectContents();
  }
}

TEST_P(Pausing, ItWaitsForAPeersWork) {
  World& w = StartWithPool({.devices = 2});
  const Range block = w.Allocate(MiB(8), kHost, pool());
  TARN_ASSERT_OK(w.allocator().EnableAccess(pool(), DeviceId{1}));
  w.sim().SetDevice(DeviceId{1});
  w.Hold(kLegacyStream);
  Mark(w, block, 7, kLegacyStream);
  GoOnWait();
  TARN_ASSERT_OK(w.Pause(pool()));
  TARN_ASSERT_OK(w.Resume(pool()));
  EXPECT_TRUE(IsMarked(w, block, 7, kLegacyStream));
}

TEST_P(Pausing, AGraphRunsOverManyCyclesAndNothingGrows) {
  World& w = StartWithPool();
  const Range input = Marked(MiB(20));
  const Range constant = w.Allocate(MiB(6), stream(), pool());
  Mark(w, constant, 99, stream());
  const StreamHandle capturing = w.NewStream(StreamKind::kNonBlocking);
  w.BeginCapture(capturing);
  w.Use(input, capturing);
  w.Cycle(MiB(100), capturing, pool());
  const auto seen = w.sim().Load({constant.end() - Bytes(1), Bytes(1)}, capturing);
  w.Free(constant, capturing);
  const GraphHandle graph = w.EndCapture(capturing);

  SimResources first;
  for (int cycle = 0; cycle < 20; ++cycle) {
    TARN_ASSERT_OK(w.Pause(pool()));
    EXPECT_EQ(w.sim().Used(), Bytes());
    EXPECT_EQ(Stats().host_copy, MiB(26)) << "The temporary needs no copy";
    TARN_ASSERT_OK(w.Resume(pool()));
    w.Launch(graph, stream());
    ExpectContents();
    EXPECT_EQ(*seen, std::vector<uint8_t>{99});
    if (cycle == 0) first = w.sim().Resources();
  }
  EXPECT_EQ(w.sim().calls().Count(DriverCall::kAllocateHostBuffer), 1U);
  EXPECT_EQ(w.sim().Resources().pages, first.pages);
  EXPECT_EQ(w.sim().Resources().addresses, first.addresses);
}

TEST_P(Pausing, EveryKindOfFreeWorksAndItsBlockDoesNotComeBack) {
  for (const Options& options :
       {Options{}, Options{.zero = ZeroPolicy::kAtFree}, Options{.free = FreePolicy::kDefer},
        Options{.debug = DebugMode::kOn}}) {
    World& w = StartWithPool({}, options);
    Marked(MiB(10));
    const Bytes kept = Stats().allocated;
    std::vector<Range> blocks;
    while (blocks.size() < 5) blocks.push_back(w.Allocate(MiB(200), stream(), pool()));
    blocks.push_back(w.Allocate(MiB(200), kHost, pool()));
    TARN_ASSERT_OK(w.Pause(pool()));
    const Bytes copied = w.sim().Copied();
    const uint64_t fills = w.sim().calls().Count(DriverCall::kFill);

    w.Free(blocks[0], stream());
    w.Record(blocks[1], kPerThreadStream);
    w.Free(blocks[1], NewStream());
    w.Free(blocks[2], kHost);
    w.FreeToOwner(blocks[3]);
    w.Drop(blocks[4]);
    w.Free(blocks[5], kHost);
    TARN_EXPECT_OK(w.allocator().CheckGuards());
    EXPECT_EQ(w.sim().calls().Count(DriverCall::kFill), fills);
    EXPECT_EQ(Stats().host_copy, kept);

    TARN_ASSERT_OK(w.Resume(pool()));
    EXPECT_EQ(w.sim().Copied(), copied + kept);
    EXPECT_LT(w.sim().Used(), MiB(100));
    ExpectContents();
    TARN_EXPECT_OK(w.allocator().CheckGuards());
  }
}

TEST_P(Pausing, APoolThatZeroesStillGivesZeroes) {
  World& w = StartWithPool({}, {.zero = ZeroPolicy::kAtFree});
  w.Allocate(KiB(1), kHost, pool());
  w.Free(w.Allocate(KiB(1), kHost, pool()), kHost);
  TARN_ASSERT_OK(w.Pause(pool()));
  TARN_ASSERT_OK(w.Resume(pool()));
  const auto bytes = w.sim().Load(w.Allocate(KiB(1), kHost, pool()), stream());
  w.Synchronize(stream());
  EXPECT_EQ(*bytes, std::vector<uint8_t>(1024, 0));
}

TEST_P(Pausing, TrimsLimitsAndDestructionWork) {
  World& w = StartWithPool();
  const Range first = w.Allocate(MiB(256), stream(), pool());
  const Range second = w.Allocate(MiB(256), stream(), pool());
  TARN_ASSERT_OK(w.Pause(pool()));
  w.Free(second, stream());
  w.Trim();
  EXPECT_LT(Stats().paused, MiB(384));
  EXPECT_EQ(w.allocator().Find(first.start).bytes, first);

  TARN_ASSERT_OK(w.allocator().SetLimit(pool(), MiB(100)));
  EXPECT_TRUE(Says(w.Resume(pool()), Code::kOutOfMemory, "the pool's limit is 100"));
  EXPECT_EQ(w.DestroyPool(pool()).code(), Code::kInvalidValue);
  w.Free(first, stream());
  TARN_EXPECT_OK(w.DestroyPool(pool()));
  EXPECT_EQ(w.sim().HostUsed(), Bytes());
}

TEST_P(Pausing, AResetEmptiesAPausedPool) {
  World& w = StartWithPool();
  Marked(MiB(64));
  TARN_ASSERT_OK(w.Pause(pool()));
  w.ResetDevice();
  EXPECT_EQ(Stats().paused + Stats().host_buffers, Bytes());
  EXPECT_EQ(w.sim().HostUsed(), Bytes());
  EXPECT_EQ(Refusal(MiB(1), kLegacyStream, pool()), Code::kNotPermitted);
  TARN_ASSERT_OK(w.Resume(pool()));
  w.Cycle(MiB(64), kLegacyStream, pool());
}

TEST_P(Pausing, BuffersGoOnRequestUnlessTheyHoldTheContents) {
  World& w = StartWithPool();
  Marked(MiB(300));
  const Range passing = w.Allocate(GiB(1), stream(), pool());
  TARN_ASSERT_OK(w.Pause(pool()));
  TARN_ASSERT_OK(w.Resume(pool()));
  w.Free(passing, stream());
  TARN_ASSERT_OK(w.Pause(pool()));
  EXPECT_EQ(w.sim().HostUsed(), MiB(1324));
  TARN_ASSERT_OK(w.allocator().ReleaseHostBuffers(pool()));
  EXPECT_EQ(w.sim().HostUsed(), MiB(512));
  TARN_ASSERT_OK(w.Resume(pool()));
  ExpectContents();
  TARN_ASSERT_OK(w.allocator().ReleaseHostBuffers(pool()));
  EXPECT_EQ(w.sim().HostUsed(), Bytes());
}

TEST_P(Pausing, GuardsAreCheckedBeforeADropAndWorkAfterIt) {
  World& w = StartWithPool({}, {.debug = DebugMode::kOn});
  const Range block = w.Allocate(Bytes(1000), stream(), pool());
  for (int round = 0; round < 2; ++round) {
    w.sim().Store({block.end(), Bytes(1)}, 0, stream());
    TARN_ASSERT_OK(w.Pause(pool(), PauseMode::kDrop));
    EXPECT_TRUE(Says(w.allocator().CheckGuards(), Code::kIllegalAddress, "overrun: byte 1000"));
    TARN_ASSERT_OK(w.Resume(pool()));
    TARN_EXPECT_OK(w.allocator().CheckGuards());
  }
}

TEST_P(Pausing, AGraphsBlockThatAnotherThreadIsFreeingIsKept) {
  World& w = StartWithPool();
  const Range constant = w.Allocate(MiB(6), stream(), pool());
  Mark(w, constant, 99, stream());
  const StreamHandle other = w.NewStream(StreamKind::kNonBlocking);
  w.BeginCapture(other);
  w.Record(constant, other);
  const auto seen = w.sim().Load({constant.end() - Bytes(1), Bytes(1)}, other);
  const GraphHandle graph = w.EndCapture(other);
  w.Synchronize(stream());

  w.CheckEvery(0);
  std::atomic<bool> in_transit = false;
  w.sim().calls().Before(DriverCall::kRecordEvent, [&] {
    if (!in_transit.exchange(true)) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  });
  std::jthread freer([&] { w.Free(constant, other); });
  while (!in_transit) std::this_thread::yield();
  TARN_EXPECT_OK(w.Pause(pool()));
  freer.join();
  w.sim().calls().Before(DriverCall::kRecordEvent, {});
  TARN_ASSERT_OK(w.Resume(pool()));
  w.Launch(graph, stream());
  w.Synchronize(stream());
  EXPECT_EQ(*seen, std::vector<uint8_t>{99});
}

// Tarn's own memsets and guards would be violations if they met paused memory.
TEST_P(Pausing, AnotherThreadMayAllocateAndFreeMeanwhile) {
  for (const DebugMode debug : {DebugMode::kOff, DebugMode::kOn}) {
    SimDriver sim({.progress = GetParam().progress, .lag = 3});
    Allocator allocator(sim, {.debug = debug});
    std::atomic<int> calls = 0;
    std::jthread user([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++calls) {
        const Result<Address> block =
            allocator.AllocateAsync(MiB(1 + calls % 9), kPerThreadStream, Contents::kZero);
        if (block.ok()) {
          TARN_EXPECT_OK(allocator.FreeAsync(*block, kPerThreadStream));
        } else {
          EXPECT_EQ(block.status().code(), Code::kNotPermitted);
        }
        std::this_thread::yield();
      }
    });
    for (const DriverCall call : {DriverCall::kFill, DriverCall::kWrite, DriverCall::kUnmap}) {
      sim.calls().Before(call, [] { std::this_thread::yield(); });
    }
    for (int cycle = 0; cycle < 30; ++cycle) {
      for (const int before = calls; calls == before;) std::this_thread::yield();
      TARN_EXPECT_OK(allocator.Pause(nullptr, PauseMode::kKeep));
      EXPECT_EQ(sim.Used(), Bytes());
      TARN_EXPECT_OK(allocator.Resume(nullptr));
    }
    user = {};
    allocator.CheckInvariants();
    TARN_EXPECT_OK(allocator.CheckGuards());
    EXPECT_EQ(sim.Violations(), std::vector<std::string>());
  }
}

}  // namespace
}  // namespace tarn::test_support
