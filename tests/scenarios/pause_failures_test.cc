// Pauses and resumes that are refused, do not fit, or meet a failing driver.
#include "tests/scenarios/pausing.h"

namespace tarn::test_support {
namespace {

using PauseFailures = PausingScenario;
TARN_RUN_AT_EACH_PACE(PauseFailures);

TEST_P(PauseFailures, APausedPoolServesNoRequestNotEvenFromItsCache) {
  World& w = StartWithPool();
  for (Pool* const each : {pool(), static_cast<Pool*>(nullptr)}) {
    w.Allocate(KiB(1), stream(), each);
    w.Cycle(KiB(1), stream(), each);
    const Range freed = w.Allocate(KiB(1), stream(), each);
    TARN_ASSERT_OK(w.Pause(each));
    w.Free(freed, stream());
    EXPECT_TRUE(Says(w.TryAllocate(KiB(1), stream(), each).status(), Code::kNotPermitted,
                     each != nullptr ? "pool 'weights' is paused" : "is paused"));
    EXPECT_EQ(Refusal(GiB(1), kHost, each), Code::kNotPermitted);
    TARN_ASSERT_OK(w.Resume(each));
    w.Cycle(KiB(1), stream(), each);
    w.Cycle(KiB(1), stream(), each);
    const Address hit = w.allocator().AllocateIfHit(KiB(1), stream(), each, {});
    EXPECT_TRUE(hit);
    TARN_EXPECT_OK(w.allocator().FreeAsync(hit, stream()));
    w.CountNoCalls();
  }
}

TEST_P(PauseFailures, ACaptureRefusesAPauseAndStaysValidThroughAResume) {
  World& w = StartWithPool();
  Marked(MiB(8));
  w.allocator().WillCapture();
  EXPECT_TRUE(Says(w.Pause(pool()), Code::kCaptureUnsupported, "pool 'weights'"));
  TARN_ASSERT_OK(w.allocator().DidCapture());

  const StreamHandle capturing = w.NewStream(StreamKind::kNonBlocking);
  for (const bool is_paused : {false, true}) {
    w.BeginCapture(capturing);
    w.Cycle(MiB(1), capturing);
    if (is_paused) {
      TARN_EXPECT_OK(w.Resume(pool()));
      EXPECT_EQ(w.allocator().ReleaseHostBuffers(pool()).code(), Code::kCaptureUnsupported);
    }
    EXPECT_EQ(w.Pause(pool()).code(), Code::kCaptureUnsupported);
    w.EndCapture(capturing);
    ExpectContents();
    TARN_ASSERT_OK(w.Pause(pool()));
  }
}

TEST_P(PauseFailures, OnlyTheKeptBytesOfOneLiveBlockCanBeRead) {
  World& w = StartWithPool();
  const Range block = w.Allocate(Bytes(100), stream(), pool());
  const Range freed = w.Allocate(Bytes(100), stream(), pool());
  std::vector<uint8_t> bytes(101);
  const auto read = [&](Range from) { return w.allocator().ReadPaused(from, bytes.data()); };
  const Result<bool> while_running = read(block);
  EXPECT_TRUE(while_running.ok() && !*while_running);

  TARN_ASSERT_OK(w.Pause(pool()));
  w.Free(freed, stream());
  for (const Range from :
       {freed, Range{block.start, Bytes(101)}, Range{block.end(), Bytes(1)},
        Range{block.start + Bytes(1), Bytes(SIZE_MAX)}, Range{Address(), Bytes(1)}}) {
    EXPECT_TRUE(Says(read(from).status(), Code::kInvalidValue, "one of Tarn's live blocks"));
  }
  TARN_ASSERT_OK(w.Resume(pool()));
  TARN_ASSERT_OK(w.Pause(pool(), PauseMode::kDrop));
  EXPECT_TRUE(Says(read(block).status(), Code::kInvalidValue, "'weights': its pause dropped"));
}

TEST_P(PauseFailures, OnlyMappedPagesCanBePaused) {
  World& w = StartWithPool({}, {.backing = Backing::kPlain});
  Marked(MiB(8));
  EXPECT_TRUE(Says(w.Pause(pool()), Code::kNotSupported, "backing=mapped"));
  EXPECT_EQ(w.Pause(w.HostPool()).code(), Code::kNotSupported);
  TARN_EXPECT_OK(w.Resume(pool()));
  TARN_EXPECT_OK(w.allocator().ReleaseHostBuffers(pool()));
  ExpectContents();
}

TEST_P(PauseFailures, AnExportedBlockIsInTheWayUntilItIsFreed) {
  World& w = StartWithPool();
  const Range block = w.Allocate(MiB(8), stream(), pool());
  TARN_ASSERT_OK(w.allocator().Export(block.start + KiB(1)));
  EXPECT_TRUE(Says(w.Pause(pool()), Code::kNotPermitted, "pool 'weights': the block of 8"));
  w.Free(block, stream());
  EXPECT_EQ(Marked(MiB(8)), block);
  TARN_ASSERT_OK(w.Pause(pool()));
  EXPECT_TRUE(Says(w.allocator().Export(block.start).status(), Code::kNotPermitted, "is paused"));
}

TEST_P(PauseFailures, AHostCopyThatDoesNotFitLeavesThePoolRunning) {
  for (const bool is_limited : {false, true}) {
    World& w = is_limited ? StartWithPool({}, {.host_limit = MiB(600)})
                          : StartWithPool({.host_capacity = MiB(800)});
    Marked(MiB(400));
    const Range excess = w.Allocate(MiB(300), stream(), pool());
    EXPECT_TRUE(Says(w.Pause(pool()), Code::kOutOfMemory, is_limited ? "host_limit" : "container"));
    EXPECT_EQ(w.sim().HostUsed(), Bytes());
    ExpectContents();
    w.Free(excess, stream());
    TARN_ASSERT_OK(w.Pause(pool()));
    TARN_ASSERT_OK(w.Resume(pool()));

    // The buffers that it keeps give way to another pool's copy.
    w.Allocate(MiB(400), stream());
    TARN_ASSERT_OK(w.Pause(nullptr));
    EXPECT_EQ(Stats().host_buffers, Bytes());
    ExpectContents();
  }
}

TEST_P(PauseFailures, AResumeThatDoesNotFitExplainsItselfAndWorksLater) {
  World& w = StartWithPool({.capacity = MiB(512)});
  Marked(MiB(300));
  TARN_ASSERT_OK(w.Pause(pool()));
  const Range rival = w.Allocate(MiB(400), stream());
  EXPECT_TRUE(Says(w.TryAllocate(MiB(200), stream()).status(), Code::kOutOfMemory,
                   "weights (300.00 MiB kept on the host)"));
  const Status status = w.Resume(pool());
  EXPECT_TRUE(Says(status, Code::kOutOfMemory, "resuming pool 'weights': out of memory on device"));
  EXPECT_TRUE(Says(status, Code::kOutOfMemory, "of the live blocks first"));

  w.Hold(stream());
  w.Use(rival, stream());
  w.Free(rival, stream());
  GoOnWait();
  TARN_ASSERT_OK(w.Resume(pool()));
  ExpectContents();
}

TEST_P(PauseFailures, AHandlerMayPauseAnotherPoolToMakeRoom) {
  World& w = StartWithPool({.capacity = MiB(512)});
  Marked(MiB(300));
  TARN_ASSERT_OK(w.Pause(pool()));
  w.Allocate(MiB(400), stream());
  w.allocator().handlers().Set({[](size_t size, int, int attempt, void* world) {
                                  EXPECT_GE(size, MiB(300).count());
                                  EXPECT_EQ(attempt, 1);
                                  return static_cast<World*>(world)->Pause(nullptr).ok() ? 1 : 0;
                                },
                                &w});
  TARN_ASSERT_OK(w.Resume(pool()));
  ExpectContents();
}

TEST_P(PauseFailures, EachDriverCallFailsInTurnAndNothingIsLost) {
  for (const Code code : {Code::kUnknown, Code::kOutOfMemory}) {
    World& w = StartWithPool({.devices = 2}, {.limit = MiB(128)});
    TARN_ASSERT_OK(w.allocator().EnableAccess(pool(), DeviceId{1}));
    MarkedInView();
    Marked(KiB(1));
    int refusals = 0;
    for (const bool fails_pause : {true, false}) {
      for (uint64_t n = 1; !HasFailure(); ++n) {
        TARN_ASSERT_OK(w.allocator().ReleaseHostBuffers(pool()));
        if (!fails_pause) {
          TARN_ASSERT_OK(w.Pause(pool()));
        }
        w.FailNth(n, code);
        const Status status = fails_pause ? w.Pause(pool()) : w.Resume(pool());
        const bool was_past_the_end = w.CancelFailure();
        if (!status.ok()) {
          ++refusals;
          EXPECT_TRUE(Says(status, code, "pool 'weights'"));
          EXPECT_EQ(pool()->is_shut(), !fails_pause);
          EXPECT_EQ(fails_pause ? w.sim().HostUsed() : w.sim().Used(), Bytes());
        }
        TARN_ASSERT_OK(w.Resume(pool()));
        ExpectContents();
        if (was_past_the_end) break;
      }
    }
    EXPECT_GT(refusals, 100);
  }
}

TEST_P(PauseFailures, ADriverThatRefusesTwiceLeavesNoSilentDamage) {
  for (const DriverCall refused : {DriverCall::kUnmap, DriverCall::kSynchronizeStream}) {
    SimDriver sim({.progress = GetParam().progress});
    bool is_refusing = false;
    sim.calls().FailIf([&](DriverCall call) {
      const bool is_late = sim.calls().Count(DriverCall::kUnmap) > 0;
      return is_refusing && is_late && call == refused ? Code::kUnknown : Code::kOk;
    });
    Allocator allocator(sim, {});
    const Range block{*allocator.Allocate(MiB(256)), MiB(256)};
    is_refusing = true;
    const Status paused = allocator.Pause(nullptr, PauseMode::kKeep);
    is_refusing = false;
    if (refused == DriverCall::kUnmap) {
      TARN_EXPECT_OK(paused);
      TARN_EXPECT_OK(allocator.Resume(nullptr));
      EXPECT_TRUE(sim.IsAccessible(block));
      EXPECT_EQ(sim.Used(), block.size);
    } else {
      EXPECT_EQ(paused.code(), Code::kUnknown);
      EXPECT_TRUE(Says(allocator.Resume(nullptr), Code::kUnknown, "lost the contents"));
    }
  }
}

// A faulted context cannot give everything back, so this has no World to insist on that.
TEST_P(PauseFailures, AFaultNamesThePausedPools) {
  SimDriver sim({.progress = GetParam().progress});
  Allocator allocator(sim, {.debug = DebugMode::kOn});
  Pool* const weights = *allocator.CreatePool({}, allocator.options(), "weights");
  Pool* const cache = *allocator.CreatePool({}, allocator.options(), "cache");
  for (Pool* const each : {weights, cache}) {
    TARN_ASSERT_OK(allocator.Allocate(MiB(8), each));
    TARN_ASSERT_OK(allocator.Pause(each, PauseMode::kDrop));
  }
  TARN_ASSERT_OK(allocator.Resume(cache));
  sim.Fault();
  constexpr std::string_view kCause = "the memory of pool 'weights', which is paused";
  EXPECT_TRUE(Says(allocator.CheckGuards(), Code::kIllegalAddress, kCause));
  EXPECT_TRUE(Says(allocator.Resume(weights), Code::kIllegalAddress, kCause));
}

}  // namespace
}  // namespace tarn::test_support
