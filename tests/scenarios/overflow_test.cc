// Requests that the device cannot hold, and pools that are on the host on purpose.
#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "tests/scenarios/overflowing.h"

namespace tarn::test_support {
namespace {

using namespace std::chrono_literals;
using Overflow = OverflowScenario;
TARN_RUN_AT_EACH_PACE(Overflow);

TEST_P(Overflow, AJobThatFitsTakesNothingFromTheHost) {
  World& w = StartFull();
  w.Free(filler(), stream());
  w.Cycle(kRoom, NewStream());  // Which has to wait for that free.
  EXPECT_EQ(w.sim().HostUsed(), Bytes());
  EXPECT_EQ(w.Stats().overflow.allocations, 0U);
  EXPECT_EQ(w.Stats().overflow.time, 0s);
}

TEST_P(Overflow, EveryKindOfPoolServesFromTheHostAndKeepsTheContents) {
  for (const bool can_map_host : {true, false}) {
    for (const Options& kind :
         {Options(), Options{.backing = Backing::kPlain}, Options{.backing = Backing::kWhole},
          Options{.backing = Backing::kSeparate}, Options{.debug = DebugMode::kOn},
          Options{.zero = ZeroPolicy::kAtFree}}) {
      Options options = kind;
      options.overflow = MiB(256);
      World& w = StartFull({.can_map_host = can_map_host}, options);
      const Range ordered = w.Allocate(MiB(100), stream());
      const Range unordered = w.Allocate(MiB(3), kHost);
      Mark(w, ordered, 10, stream());
      Mark(w, unordered, 30, stream());
      EXPECT_TRUE(IsMarked(w, ordered, 10, stream()) && IsMarked(w, unordered, 30, stream()));
      EXPECT_TRUE(w.IsOnHost(ordered) && w.IsOnHost(unordered));
      EXPECT_EQ(w.Stats().overflow.live, MiB(103));
      EXPECT_EQ(w.Stats().failed_allocations, 0U);
      const Pool& on_host = *(*w.allocator().DefaultPool({}))->overflow();
      const bool is_mapped = can_map_host && options.backing == Backing::kAuto;
      EXPECT_EQ(on_host.options().backing, is_mapped ? Backing::kMapped : Backing::kPlain);
      w.Free(ordered, stream());
      w.Free(unordered, kHost);
      w.Trim({}, *w.allocator().DefaultPool({}));
      EXPECT_EQ(w.sim().HostUsed(), Bytes());
    }
  }
}

TEST_P(Overflow, AZeroedBlockIsZeroOverAnEarlierOnesBytes) {
  World& w = StartFull();
  const Range dirty = w.Allocate(MiB(8), stream());
  Mark(w, dirty, 7, stream());
  w.Free(dirty, stream());
  const Range clean = w.Allocate(MiB(8), stream(), nullptr, Contents::kZero);
  ASSERT_EQ(clean, dirty);
  const auto bytes = w.sim().Load({clean.start, KiB(1)}, stream());
  w.Synchronize(stream());
  EXPECT_EQ(*bytes, std::vector<uint8_t>(1024));
}

TEST_P(Overflow, BytesThatAKernelStillUsesGoToNoOtherStream) {
  for (const Declare declare : kBeforeAndAfter) {
    World& w = StartFull();
    const StreamHandle user = NewStream();
    const Range block = w.Allocate(MiB(16), stream());
    w.Hold(user);
    UseElsewhere(block, stream(), user, declare);
    w.Free(block, stream());
    EXPECT_FALSE(w.Cycle(MiB(16), stream()).Overlaps(block));
    EXPECT_FALSE(w.Cycle(MiB(16), NewStream()).Overlaps(block));
    w.Go(user);
  }
}

TEST_P(Overflow, TheNextRequestGoesBackToTheDevice) {
  World& w = StartFull();
  const Range on_host = w.Cycle(MiB(8), stream());
  EXPECT_EQ(w.Cycle(MiB(8), stream()), on_host);
  w.Free(filler(), stream());
  EXPECT_FALSE(w.IsOnHost(w.Allocate(MiB(8), stream())));
  EXPECT_EQ(w.Stats().overflow.allocations, 2U);
}

TEST_P(Overflow, TheHandlersComeFirst) {
  World& w = StartFull();
  std::function<void()> make_room = [&] { w.Free(filler(), stream()); };
  w.allocator().handlers().Set({[](size_t, int, int attempt, void* action) {
                                  if (attempt == 1) (*static_cast<decltype(&make_room)>(action))();
                                  return attempt == 1 ? 1 : 0;
                                },
                                &make_room});
  EXPECT_FALSE(w.IsOnHost(w.Allocate(MiB(8), stream())));
}

// A release that waits for nothing and fences nothing is all that the background can do.
TEST_P(Overflow, FreedBlocksCanGoBackToTheHostWithNoFenceOfTheDevice) {
  for (const bool drops : {false, true}) {
    World& w = StartFull();
    const Range block = w.Allocate(MiB(32), stream());
    w.Use(block, stream());
    w.Free(filler(), stream());
    w.Cycle(MiB(8), stream());
    drops ? w.Drop(block) : w.Free(block, stream());
    if (drops) w.Allocate(MiB(8), stream());
    w.Synchronize(stream());
    Pool& pool = **w.allocator().DefaultPool({});
    TARN_ASSERT_OK(pool.overflow()->Release(Bytes(), Blocking::kForbidden));
    EXPECT_EQ(w.sim().HostUsed(), Bytes());
  }
}

TEST_P(Overflow, TheStatisticsHaveThePeakAndTheTimeOnTheHost) {
  World& w = StartFull();
  const Range first = w.Allocate(MiB(10), stream());
  const Range second = w.Allocate(MiB(20), stream());
  w.sim().Sleep(2s);
  w.Free(first, stream());
  w.sim().Sleep(1s);
  w.FreeToOwner(second);
  w.sim().Sleep(60s);
  const OverflowStats stats = w.Stats().overflow;
  EXPECT_EQ(stats.peak_live, MiB(30));
  EXPECT_EQ(stats.limit, MiB(256));
  EXPECT_EQ(std::chrono::floor<std::chrono::seconds>(stats.time), 3s);
  TARN_ASSERT_OK(w.allocator().ResetPeaks());
  EXPECT_EQ(w.Stats().overflow.peak_live, Bytes());
}

TEST_P(Overflow, OnlyTheFirstPrintsALine) {
  World& w = StartFull();
  testing::internal::CaptureStderr();
  w.Allocate(MiB(10), stream());
  w.Allocate(MiB(20), stream());
  EXPECT_EQ(
      testing::internal::GetCapturedStderr(),
      "tarn: device 0 is full, so 10.00 MiB has overflowed to host memory, where kernels are far "
      "slower. Raise `limit` to 94MiB: there is room.\n");
}

TEST_P(Overflow, AGraphKeepsItsHostBlocksForAsLongAsItLasts) {
  World& w = StartFull();
  const StreamHandle capturing = w.NewStream(StreamKind::kNonBlocking);
  w.BeginCapture(capturing);
  const Range temporary = w.Cycle(MiB(16), capturing);
  EXPECT_EQ(w.Cycle(MiB(16), capturing), temporary);
  const GraphHandle graph = w.EndCapture(capturing);
  w.Launch(graph, stream());
  w.Trim();
  EXPECT_FALSE(w.Cycle(MiB(16), stream()).Overlaps(temporary));
  w.Launch(graph, stream());
  w.DestroyGraph(graph);
  w.Trim();
  EXPECT_EQ(w.sim().HostUsed(), Bytes());
}

TEST_P(Overflow, OnlyTheFirstRequestWaitsForALastingGraphToGo) {
  World& w = Start({}, {.limit = kRoom, .overflow = MiB(256)}, Duration::max());
  const StreamHandle capturing = w.NewStream(StreamKind::kNonBlocking);
  w.BeginCapture(capturing);
  w.Cycle(kRoom, capturing);
  w.EndCapture(capturing);
  w.Allocate(MiB(8), kLegacyStream);
  const uint64_t waits = w.Stats().calls.pages.waits;
  EXPECT_TRUE(w.IsOnHost(w.Allocate(MiB(8), kLegacyStream)));
  EXPECT_EQ(w.Stats().calls.pages.waits, waits);
}

TEST_P(Overflow, ATrimThatKeepsAnythingLeavesIt) {
  World& w = StartFull();
  w.Cycle(MiB(8), stream());
  w.Free(filler(), stream());
  w.Trim(Bytes(1));
  EXPECT_EQ(w.sim().Used(), Bytes());
  EXPECT_EQ(w.sim().HostUsed(), MiB(8));
}

TEST_P(Overflow, ABlockBelongsToThePoolThatWasNamed) {
  World& w = Start();
  Pool* const pool = w.CreatePool({.limit = MiB(2), .overflow = MiB(64)});
  const Range block = w.Allocate(MiB(16), kLegacyStream, pool);
  EXPECT_EQ(w.allocator().Find(block.start + MiB(1)).pool, pool);
  EXPECT_EQ(w.allocator().BlocksWithWords(pool).size(), 1U);
  EXPECT_THAT(w.allocator().Export(block.start).status().message(),
              testing::HasSubstr("overflowed"));
  EXPECT_THAT(w.DestroyPool(pool).message(), testing::HasSubstr("16.00 MiB in live blocks"));
  w.Free(block, kLegacyStream);
  TARN_ASSERT_OK(w.DestroyPool(pool));
  EXPECT_EQ(w.sim().HostUsed(), Bytes());
}

TEST_P(Overflow, APauseLeavesHostBlocksWhereTheyAreAndServesNoMore) {
  World& w = StartFull();
  const Range block = w.Allocate(MiB(16), stream());
  Mark(w, block, 5, stream());
  TARN_ASSERT_OK(w.Pause(nullptr, PauseMode::kDrop));
  EXPECT_EQ(Refusal(MiB(1), stream()), Code::kNotPermitted);
  uint8_t byte = 0;
  const Result<bool> is_paused = w.allocator().ReadPaused({block.start, Bytes(1)}, &byte);
  EXPECT_TRUE(is_paused.ok() && !*is_paused);
  TARN_ASSERT_OK(w.Resume(nullptr));
  EXPECT_TRUE(IsMarked(w, block, 5, stream()));
}

TEST_P(Overflow, PeersReachIt) {
  for (const bool can_map_host : {true, false}) {
    World& w = StartFull({.devices = 2, .can_map_host = can_map_host});
    const Range before = w.Allocate(MiB(8), kHost);
    TARN_ASSERT_OK(w.allocator().EnableAccess(nullptr, DeviceId{1}));
    const Range after = w.Allocate(MiB(8), kHost);
    w.sim().SetDevice(DeviceId{1});
    for (const Range block : {before, after}) {
      w.Use(block, kLegacyStream);
      w.Free(block, kHost);
    }
    w.sim().SetDevice({});
  }
}

TEST_P(Overflow, AResetReturnsIt) {
  for (const bool can_map_host : {true, false}) {
    World& w = StartFull({.can_map_host = can_map_host});
    w.Allocate(MiB(8), stream());
    w.ResetDevice();
    EXPECT_EQ(w.Stats().overflow.live, Bytes());
    EXPECT_EQ(w.sim().HostUsed(), Bytes());
    EXPECT_TRUE(w.IsOnHost(w.Allocate(MiB(256), kHost)));
  }
}

TEST_P(Overflow, APoolOnTheHostTakesNothingFromTheDeviceOrFromOverflow) {
  for (const bool can_map_host : {true, false}) {
    World& w = StartFull({.can_map_host = can_map_host});
    Pool* const pool =
        w.CreatePool({.limit = kRoom, .host_limit = MiB(400), .place = Place::kHost});
    const Range state = w.Allocate(MiB(300), stream(), pool);
    Mark(w, state, 9, stream());
    TARN_ASSERT_OK(w.allocator().Pause(pool, PauseMode::kDrop));
    EXPECT_TRUE(w.IsOnHost(state) && IsMarked(w, state, 9, stream()));
    EXPECT_EQ(w.sim().Used(), kRoom);
    EXPECT_THAT(Report(w, MiB(200), stream(), pool), testing::HasSubstr("Raise `host_limit`"));
    w.Allocate(MiB(256), stream());
  }
}

}  // namespace
}  // namespace tarn::test_support
