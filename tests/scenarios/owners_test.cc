// Frees that leave a block with the stream that allocated it, as CuPy's and PyTorch's pools do.
#include <thread>
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

using ToOwner = Scenario;
TARN_RUN_AT_EACH_PACE(ToOwner);

TEST_P(ToOwner, AThirdStreamNeverGetsWhatASecondStillReads) {
  for (const Bytes size : {Bytes(1000), MiB(3), MiB(256)}) {
    for (const Backing backing : {Backing::kMapped, Backing::kPlain, Backing::kWhole}) {
      World& w = Start({}, {.backing = backing});
      const StreamHandle owner = NewStream();
      const StreamHandle reader = NewStream();
      const StreamHandle third = NewStream();
      const Range a = w.Allocate(size, owner);
      w.Order(owner, reader);
      w.Hold(reader);
      w.Use(a, reader);
      w.FreeToOwner(a);
      TARN_EXPECT_OK(w.allocator().FenceStream(owner));
      w.Synchronize(owner);
      w.Trim();
      for (int i = 0; i < 3; ++i) EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(size, third)));
      EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(size, kHost)));
    }
  }
}

TEST_P(ToOwner, ItsOwnStreamReusesItAtOnceWithNoDriverCall) {
  World& w = Start();
  const StreamHandle s = NewStream();
  w.Cycle(MiB(1), NewStream());
  w.Hold(s);
  const Range a = w.Allocate(MiB(64), s);
  w.Use(a, s);
  w.CheckEvery(0);
  const uint64_t calls = w.sim().calls().Total();
  w.FreeToOwner(a);
  EXPECT_EQ(w.sim().calls().Total(), calls);
  EXPECT_EQ(w.Allocate(MiB(64), s), a);
}

TEST_P(ToOwner, AShortageWaitsForEveryStreamAndThenHandsItOver) {
  for (const Duration patience : {Duration(), Duration(std::chrono::milliseconds(300))}) {
    World& w = Start({.capacity = GiB(1)}, {}, Duration::max());
    const StreamHandle owner = NewStream();
    const StreamHandle reader = NewStream();
    const Range a = w.Allocate(MiB(800), owner);
    w.Order(owner, reader);
    w.Hold(reader);
    w.Use(a, reader);
    w.FreeToOwner(a);
    TARN_EXPECT_OK(w.allocator().FenceStream(owner));
    w.sim().calls().OnWait([&] {
      if (w.sim().Now() > patience) w.sim().GoAll();
    });
    w.Allocate(MiB(800), NewStream());
    EXPECT_GT(w.sim().Now(), patience);
  }
}

TEST_P(ToOwner, ADeclaredStreamHoldsItBackFromItsOwnToo) {
  for (const Declare declare : kBeforeAndAfter) {
    World& w = Start();
    const StreamHandle owner = NewStream();
    const StreamHandle reader = NewStream();
    const Range a = w.Allocate(MiB(64), owner);
    w.Hold(reader);
    UseElsewhere(a, owner, reader, declare);
    w.FreeToOwner(a);
    EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(MiB(64), owner)));
    w.Go(reader);
    w.Synchronize(reader);
    EXPECT_EQ(w.Allocate(MiB(64), owner), a);
  }
}

TEST_P(ToOwner, TouchesNoStreamThatIsGoneOrCapturing) {
  World& w = Start();
  const StreamHandle gone = NewStream();
  const StreamHandle capturing = NewStream();
  const Range a = w.Allocate(MiB(8), gone);
  const Range b = w.Allocate(MiB(8), capturing);
  const Range c = w.Allocate(MiB(8), kHost);
  Range d;
  std::thread([&] { d = w.Allocate(MiB(8), kPerThreadStream); }).join();
  w.DestroyStream(gone);
  w.CheckEvery(0);
  w.BeginCapture(capturing);
  std::thread([&] {
    for (const Range block : {a, b, c, d}) w.FreeToOwner(block);
  }).join();
  w.EndCapture(capturing);
  w.Trim();
  EXPECT_EQ(w.sim().Used(), Bytes());
}

TEST_P(ToOwner, AGraphKeepsItsBlock) {
  World& w = Start();
  const StreamHandle s = NewStream();
  w.BeginCapture(s);
  const Range a = w.Allocate(MiB(8), s);
  w.Use(a, s);
  const GraphHandle graph = w.EndCapture(s);
  w.FreeToOwner(a);
  w.Trim();
  EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(MiB(8), s)));
  w.Launch(graph, s);
}

TEST_P(ToOwner, InACaptureOnlyItsOwnStreamReusesIt) {
  for (const bool per_thread : {false, true}) {
    World& w = Start();
    const StreamHandle owner = per_thread ? kPerThreadStream : NewStream();
    const StreamHandle reader = NewStream();
    const StreamHandle third = NewStream();
    const auto cycle = [&](const auto& use) {
      const Range block = w.Allocate(MiB(64), owner);
      use(block);
      w.Record(block, owner);
      w.FreeToOwner(block);
      return block;
    };
    w.BeginCapture(owner);
    const Range a = cycle([&](Range block) { w.Use(block, owner); });
    const Range b = cycle([&](Range block) {
      w.Order(owner, reader);
      w.Use(block, reader);
    });
    EXPECT_EQ(a, b);
    w.Order(owner, third);
    const Range c = w.Allocate(MiB(64), third);
    EXPECT_FALSE(w.sim().ShareBytes(b, c));
    w.Use(c, third);
    w.Order(reader, owner);
    w.Order(third, owner);
    // What is left of it after a smaller request is still its own stream's.
    EXPECT_TRUE(w.sim().ShareBytes(b, w.Allocate(MiB(32), owner)));
    w.Order(owner, third);
    EXPECT_FALSE(w.sim().ShareBytes(b, w.Allocate(MiB(32), third)));
    w.Launch(w.EndCapture(owner), owner);
  }
}

TEST_P(ToOwner, InACaptureTheHeirOfAHandleDoesNotOvertakeTheFormerStream) {
  for (const bool declared : {false, true}) {
    World& w = Start();
    const StreamHandle origin = NewStream();
    const StreamHandle fork = NewStream();
    const StreamHandle tail = NewStream();
    w.BeginCapture(origin);
    w.Order(origin, fork);
    const Range a = w.Allocate(MiB(8), fork);
    w.Use(a, fork);
    if (declared) w.Record(a, fork);
    w.FreeToOwner(a);
    w.Order(fork, tail);
    w.DestroyStream(fork);
    const StreamHandle heir = NewStream();
    ASSERT_EQ(heir, fork);
    w.Order(origin, heir);
    EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(MiB(8), heir)));
    w.Order(tail, origin);
    w.EndCapture(origin);
  }
}

TEST_P(ToOwner, InACaptureABarrierComesBetweenTwoAddressesOfAPageButNotAtTheFree) {
  World& w = Start({.capacity = GiB(1)});
  const StreamHandle s = NewStream();
  std::vector<Range> blocks;
  while (blocks.size() < 16) blocks.push_back(w.Allocate(MiB(64), s));
  for (size_t i = 0; i < blocks.size(); i += 2) w.Free(blocks[i], kHost);
  w.BeginCapture(s);
  const Range moved = w.Allocate(MiB(512), s);
  w.Record(moved, s);
  w.FreeToOwner(moved);
  EXPECT_TRUE(w.sim().ShareBytes(moved, w.Allocate(MiB(64), s)));
  EXPECT_EQ(w.sim().calls().Count(DriverCall::kQueueBarrier), 2U) << "One for each allocation";
  w.EndCapture(s);
}

TEST_P(ToOwner, ACaptureGetsTheMemoryOfItsWarmUp) {
  for (const Bytes capacity : {GiB(1), GiB(4)}) {
    World& w = Start({.capacity = capacity}, {}, Duration::max());
    const StreamHandle s = NewStream();
    const bool must_wait = capacity == GiB(1);
    if (must_wait) w.Hold(s);
    const Range a = w.Allocate(MiB(800), s);
    w.Use(a, s);
    w.FreeToOwner(a);
    const Bytes used = w.sim().Used();
    TARN_EXPECT_OK(w.allocator().FenceDevice());
    w.allocator().WillCapture();
    if (!must_wait) w.sim().FinishAll();
    w.sim().calls().OnWait([&] {
      if (w.sim().Now() > std::chrono::milliseconds(300)) w.sim().GoAll();
    });
    w.BeginCapture(s);
    w.Use(w.Allocate(MiB(800), s), s);
    w.Launch(w.EndCapture(s), NewStream());
    TARN_EXPECT_OK(w.allocator().DidCapture());
    EXPECT_EQ(w.sim().Used(), used);
  }
}

TEST_P(ToOwner, ADeviceFencePassesItOnOnceEveryStreamHasFinished) {
  World& w = Start();
  const StreamHandle owner = NewStream();
  const StreamHandle reader = NewStream();
  const StreamHandle third = NewStream();
  const Range a = w.Allocate(MiB(256), owner);
  w.Order(owner, reader);
  w.Hold(reader);
  w.Use(a, reader);
  w.FreeToOwner(a);
  TARN_EXPECT_OK(w.allocator().FenceDevice());
  EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(MiB(256), third)));
  w.Go(reader);
  w.sim().FinishAll();
  // Later fences, which are not complete, do not hide it.
  w.Hold(reader);
  for (int i = 0; i < 3; ++i) TARN_EXPECT_OK(w.allocator().FenceDevice());
  EXPECT_TRUE(w.sim().ShareBytes(a, w.Allocate(MiB(256), third)));
  EXPECT_FALSE(Waited());
}

TEST_P(ToOwner, ADeviceFenceLeavesAKnownCaptureValid) {
  World& w = Start();
  const StreamHandle s = NewStream();
  w.FreeToOwner(w.Allocate(MiB(8), NewStream()));
  w.BeginCapture(s);
  w.Cycle(MiB(1), s);
  TARN_EXPECT_OK(w.allocator().FenceDevice());
  w.EndCapture(s);
}

TEST_P(ToOwner, AStreamForEachRequestDoesNotGrowThePool) {
  World& w = Start();
  for (int request = 0; request < 50; ++request) {
    const StreamHandle s = NewStream();
    const Range a = w.Allocate(MiB(64), s);
    w.Use(a, s);
    w.FreeToOwner(a);
    TARN_EXPECT_OK(w.allocator().FenceDevice());
    w.sim().FinishAll();
    w.DestroyStream(s);
  }
  EXPECT_EQ(w.sim().PeakUsed(), MiB(64));
}

TEST_P(ToOwner, NorDoesOneWhoseBlocksAreStillPendingWhenTheNextStarts) {
  World& w = Start();
  const StreamHandle reader = NewStream();
  for (int request = 0; request < 50; ++request) {
    const StreamHandle s = NewStream();
    const Range a = w.Allocate(MiB(64), s);
    w.Go(reader);
    w.sim().FinishAll();
    w.Hold(reader);
    UseElsewhere(a, s, reader, Declare::kBefore);
    w.FreeToOwner(a);
    TARN_EXPECT_OK(w.allocator().FenceDevice());
    w.DestroyStream(s);
  }
  EXPECT_LE(w.sim().PeakUsed(), MiB(64) * 5);
}

TEST_P(ToOwner, NorDoesItWhenTheDeviceIsARequestBehind) {
  World& w = Start();
  for (int request = 0; request < 100; ++request) {
    const StreamHandle s = NewStream();
    const Range a = w.Allocate(request < 50 ? MiB(5) : MiB(64), s);
    w.sim().GoAll();
    w.sim().FinishAll();
    w.Hold(s);
    w.Use(a, s);
    w.FreeToOwner(a);
    TARN_EXPECT_OK(w.allocator().FenceDevice());
    w.DestroyStream(s);
  }
  EXPECT_LE(w.sim().PeakUsed(), MiB(320));
}

TEST_P(ToOwner, BytesThatAreReusedAndThenFreedElsewhereStayFromOtherStreams) {
  World& w = Start();
  const StreamHandle home = NewStream();
  const StreamHandle reader = NewStream();
  const StreamHandle third = NewStream();
  const Range a = w.Allocate(MiB(64), home);
  w.Hold(reader);
  w.FreeToOwner(a);
  w.Free(w.Allocate(MiB(64), home), third);
  TARN_EXPECT_OK(w.allocator().FenceStream(home));
  w.Synchronize(home);
  EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(MiB(64), third)));
}

TEST_P(ToOwner, TheHeirOfAHandleWaitsForTheFormerStreamsWork) {
  World& w = Start();
  const StreamHandle s = NewStream();
  const Range a = w.Allocate(MiB(64), s);
  w.Hold(s);
  w.Use(a, s);
  w.FreeToOwner(a);
  TARN_EXPECT_OK(w.allocator().FenceStream(s));
  w.DestroyStream(s);
  const StreamHandle heir = NewStream();
  ASSERT_EQ(heir, s);
  EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(MiB(64), heir)));
}

TEST_P(ToOwner, RefusesWhatIsNotALiveBlock) {
  World& w = Start();
  const Range a = w.Cycle(MiB(1), NewStream());
  EXPECT_EQ(w.allocator().FreeToOwner(a.start).code(), Code::kInvalidValue);
  EXPECT_EQ(w.allocator().FreeToOwner(Address::Of(&w)).code(), Code::kInvalidValue);
  TARN_EXPECT_OK(w.allocator().FreeToOwner(Address()));
}

}  // namespace
}  // namespace tarn::test_support
