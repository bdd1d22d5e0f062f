// What bounds overflow, and what happens when the driver refuses it.
#include <string>

#include "tests/scenarios/overflowing.h"

namespace tarn::test_support {
namespace {

using testing::HasSubstr;
using OverflowLimits = OverflowScenario;
TARN_RUN_AT_EACH_PACE(OverflowLimits);

// The size that follows `before` in the report.
Bytes AdvisedSize(const std::string& report, const std::string& before) {
  const size_t at = report.find(before);
  EXPECT_NE(at, std::string::npos) << report;
  return at == std::string::npos ? Bytes() : MiB(std::stoull(report.substr(at + before.size())));
}

TEST_P(OverflowLimits, ItIsOffByDefaultAndAFailureNamesASizeThatPasses) {
  for (const DebugMode debug : {DebugMode::kOff, DebugMode::kOn}) {
    World& off = StartFull({}, {.debug = debug});
    const Bytes first = AdvisedSize(Report(off, MiB(30), stream()), "Set `overflow=");
    EXPECT_EQ(off.sim().HostUsed(), Bytes());

    World& some = StartFull({}, {.overflow = first, .debug = debug});
    some.Allocate(MiB(30), stream());
    const std::string report = Report(some, MiB(51), stream());
    EXPECT_THAT(report, HasSubstr("of the 32.00 MiB allowed"));
    EXPECT_EQ(some.Stats().failed_allocations, 1U);

    World& more =
        StartFull({}, {.overflow = AdvisedSize(report, "Raise `overflow` to "), .debug = debug});
    more.Allocate(MiB(30), stream());
    more.Allocate(MiB(51), stream());
  }
}

TEST_P(OverflowLimits, AllPoolsShareTheSizeAndOneTakesAnothersIdlePages) {
  World& w = StartFull({}, {.overflow = MiB(100)});
  Pool* const other = w.CreatePool({.limit = MiB(2), .overflow = MiB(100)});
  const Range block = w.Allocate(MiB(60), stream());
  EXPECT_EQ(Refusal(MiB(60), stream(), other), Code::kOutOfMemory);
  w.Use(block, stream());
  w.Free(block, stream());
  w.Allocate(MiB(100), stream(), other);
  EXPECT_EQ(w.Stats().overflow.reserved, Bytes());
}

TEST_P(OverflowLimits, APoolThatIsPlacedInOverflowSharesTheSize) {
  World& w = StartFull({}, {.overflow = MiB(100)});
  Pool* const copies = w.CreatePool({.overflow = MiB(100), .place = Place::kOverflow});
  const Range copy = w.Allocate(MiB(60), stream(), copies);
  EXPECT_TRUE(w.IsOnHost(copy));
  EXPECT_EQ(Refusal(MiB(60), stream()), Code::kOutOfMemory);
  w.Use(copy, stream());
  w.Free(copy, stream());
  w.Allocate(MiB(100), stream());
  EXPECT_EQ(w.sim().HostUsed(), MiB(100));
  EXPECT_EQ(Refusal(MiB(2), stream(), copies), Code::kOutOfMemory);
}

TEST_P(OverflowLimits, AtTheSizeARequestWaitsForFreedHostBytes) {
  World& w = StartFull({}, {.overflow = MiB(32)});
  w.Hold(stream());
  w.Cycle(MiB(32), stream());
  const StreamHandle other = w.NewStream(StreamKind::kNonBlocking);
  EXPECT_EQ(Refusal(MiB(32), other), Code::kTimeout);
  GoOnWait();
  w.Cycle(MiB(32), other);
}

TEST_P(OverflowLimits, SmallStepsNeverUseUpTheHost) {
  for (const bool can_map_host : {true, false}) {
    World& w =
        StartFull({.host_capacity = GiB(8), .can_map_host = can_map_host}, {.overflow = GiB(100)});
    w.CheckEvery(0);
    // The rest of the container leaves 320 MiB.
    Address others;
    const Context context = w.sim().ContextOf(kLegacyStream);
    const Bytes taken = GiB(8) - MiB(320);
    TARN_ASSERT_OK(w.sim().AllocateHostBuffer(context, taken, others));
    while (w.TryAllocate(MiB(4), stream()).ok()) continue;
    EXPECT_EQ(w.Stats().overflow.reserved, MiB(300));
    EXPECT_THAT(Report(w, MiB(4), stream()), testing::Not(HasSubstr("Raise `overflow`")));
    EXPECT_EQ(Refusal(MiB(4), kHost, w.HostPool()), Code::kOutOfMemory);
    TARN_ASSERT_OK(w.sim().FreeHostBuffer(context, {others, taken}));
  }
}

TEST_P(OverflowLimits, AFullDeviceStillHasRoomForTheDriver) {
  World& w = Start({.capacity = GiB(1)}, {.overflow = GiB(1)});
  while (!w.IsOnHost(w.Allocate(MiB(2), kLegacyStream))) w.CheckEvery(100);
  EXPECT_EQ(w.sim().Used(), GiB(1) - MiB(4));

  // Once the driver has taken that room, what was paused still comes back.
  w.sim().SetHeldByOthers(MiB(4));
  TARN_ASSERT_OK(w.Pause(nullptr, PauseMode::kDrop));
  TARN_ASSERT_OK(w.Resume(nullptr));
}

TEST_P(OverflowLimits, ARequestLargerThanTheDeviceIsServed) {
  World& w = Start({.capacity = MiB(64)}, {.overflow = GiB(1)});
  w.Cycle(MiB(900), kLegacyStream);
  EXPECT_THAT(Report(w, GiB(2), kLegacyStream), HasSubstr("Raise `overflow` to"));
  EXPECT_EQ(Refusal(Bytes::Max(), kLegacyStream), Code::kOutOfMemory);
}

TEST_P(OverflowLimits, EachDriverCallFailsInTurnAndNothingIsLost) {
  for (const bool can_map_host : {true, false}) {
    for (const Code code : {Code::kUnknown, Code::kOutOfMemory}) {
      int refusals = 0;
      for (uint64_t n = 1; !HasFailure(); ++n) {
        World& w = StartFull({.can_map_host = can_map_host}, {.overflow = MiB(24)});
        const Range kept = w.Allocate(MiB(4), stream());
        Mark(w, kept, 3, stream());
        w.FailNth(n, code);
        const Result<Range> block = w.TryAllocate(MiB(8), stream(), nullptr, Contents::kZero);
        refusals += block.ok() ? 0 : 1;
        if (block.ok()) w.Free(*block, stream());
        w.Trim();
        const bool was_past_the_end = w.CancelFailure();
        EXPECT_TRUE(IsMarked(w, kept, 3, stream()));
        w.Cycle(MiB(20), stream());  // All of the rest is still to be had.
        if (was_past_the_end) break;
      }
      EXPECT_GT(refusals, 1);
    }
  }
}

}  // namespace
}  // namespace tarn::test_support
