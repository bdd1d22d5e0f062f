// What adapters ask of the core: PyTorch's reuse rule, words, promises and expected captures.
#include <thread>
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

using Adapters = Scenario;
TARN_RUN_AT_EACH_PACE(Adapters);

TEST_P(Adapters, ADroppedBlockStaysWithItsStreamUntilThatHasAllocatedAndFinished) {
  for (const Bytes size : {MiB(3), MiB(256)}) {
    World& w = Start();
    const StreamHandle owner = NewStream();
    const StreamHandle reader = NewStream();
    const StreamHandle third = NewStream();
    const Range a = w.Allocate(size, owner);
    w.Order(owner, reader);
    w.Hold(reader);
    w.Use(a, reader);
    w.Drop(a);
    TARN_EXPECT_OK(w.allocator().FenceStream(owner));
    w.Synchronize(owner);
    w.Trim();
    EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(size, third)));

    w.Order(reader, owner);
    w.Allocate(Bytes(1), owner);
    TARN_EXPECT_OK(w.allocator().FenceStream(owner));
    EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(size, third)));
    w.Go(reader);
    w.Synchronize(owner);
    EXPECT_TRUE(w.sim().ShareBytes(a, w.Allocate(size, third)));
  }
}

TEST_P(Adapters, AShortageGetsADroppedBlockOnceEveryStreamHasFinished) {
  World& w = Start({.capacity = GiB(1)});
  const StreamHandle owner = NewStream();
  const StreamHandle reader = NewStream();
  const Range a = w.Allocate(MiB(800), owner);
  w.Order(owner, reader);
  w.Hold(reader);
  w.Use(a, reader);
  w.Drop(a);
  EXPECT_EQ(Refusal(MiB(800), NewStream()), Code::kTimeout);
  GoOnWait();
  EXPECT_TRUE(w.sim().ShareBytes(a, w.Allocate(MiB(800), NewStream())));
}

TEST_P(Adapters, AShortageGetsABlockThatItsStreamKeepsDroppingAndTakingBack) {
  World& w = Start({.capacity = GiB(1)}, {}, Duration::max());
  Allocator& allocator = w.allocator();
  w.CountNoCalls();
  const StreamHandle busy = NewStream();
  w.Drop(w.Allocate(MiB(800), busy));
  w.sim().calls().OnWait([&] {
    const Address again = allocator.AllocateIfHit(MiB(800), busy, nullptr, TensorWord::kMark);
    EXPECT_EQ(allocator.DropIfPlain(again), static_cast<bool>(again));
    ASSERT_LT(w.sim().Now(), std::chrono::seconds(1));
  });
  w.Allocate(MiB(800), kHost);
}

TEST_P(Adapters, ADroppedBlockDoesNotHoldItsStreamsFencedBytesBackFromACapture) {
  World& w = Start({.capacity = GiB(1)}, {}, Duration::max());
  const StreamHandle busy = NewStream();
  const StreamHandle capturing = NewStream();
  const Range small = w.Allocate(Bytes(1), busy);
  w.Hold(busy);
  w.Cycle(MiB(800), busy);
  TARN_EXPECT_OK(w.allocator().FenceStream(busy));
  w.Drop(small);
  w.sim().calls().OnWait([&] {
    if (w.sim().Now() > std::chrono::milliseconds(300)) w.sim().GoAll();
  });
  w.BeginCapture(capturing);
  w.Cycle(MiB(800), capturing);
  w.EndCapture(capturing);
}

TEST_P(Adapters, ABlockKnowsItsStreamEvenIfThatOnlyEverHitsItsCache) {
  World& w = Start();
  const StreamHandle s = NewStream();
  w.Free(w.Allocate(MiB(8), NewStream()), s);
  EXPECT_EQ(w.allocator().BlockAt(w.Allocate(MiB(8), s).start).value_or(LiveBlock()).stream, s);
}

TEST_P(Adapters, ADropFencesTheLegacyStreamOfTheDeviceThatUsedTheBlock) {
  World& w = Start({.devices = 2});
  const StreamHandle owner = NewStream();
  const Range a = w.Allocate(MiB(64), owner);
  w.Hold(kLegacyStream);
  UseElsewhere(a, owner, kLegacyStream, Declare::kBefore);
  w.sim().SetDevice(DeviceId{1});
  w.Drop(a);
  w.sim().SetDevice(DeviceId{0});
  EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(MiB(64), owner)));
  w.sim().GoAll();
  w.sim().FinishAll();
  EXPECT_EQ(w.Allocate(MiB(64), owner), a);
}

TEST_P(Adapters, ADropDoesNotTieABlockToACaptureOnAStreamThatOnceUsedIt) {
  World& w = Start();
  const StreamHandle owner = NewStream();
  const StreamHandle user = NewStream();
  const Range a = w.Allocate(MiB(64), owner);
  UseElsewhere(a, owner, user, Declare::kAfter);
  w.allocator().graphs().Expect(user);
  w.BeginCapture(user);
  w.Drop(a);
  w.EndCapture(user);
  w.Trim();
  EXPECT_EQ(w.Stats().reserved, Bytes());
}

TEST_P(Adapters, ADroppedPinnedBlockWaitsForEachDeclaredStreamAndNoOther) {
  World& w = Start();
  const StreamHandle first = NewStream();
  const StreamHandle second = NewStream();
  w.Hold(NewStream());
  const Range a = w.Allocate(MiB(8), kHost, w.HostPool());
  w.Drop(a);
  EXPECT_EQ(w.Allocate(MiB(8), kHost, w.HostPool()), a);
  for (const StreamHandle stream : {first, second}) {
    w.Hold(stream);
    w.Use(a, stream);
    w.Record(a, stream);
  }
  w.Drop(a);
  for (const StreamHandle stream : {first, second}) {
    EXPECT_FALSE(w.sim().ShareBytes(a, w.Allocate(MiB(8), kHost, w.HostPool())));
    w.Go(stream);
    w.Synchronize(stream);
  }
  EXPECT_EQ(w.Allocate(MiB(8), kHost, w.HostPool()), a);
}

TEST_P(Adapters, ADroppedPinnedBlockLastsAsLongAsAGraphThatAllocatedOrUsedIt) {
  for (const bool is_older : {false, true}) {
    World& w = Start();
    const StreamHandle s = NewStream();
    Range a = is_older ? w.Allocate(MiB(8), kHost, w.HostPool()) : Range();
    w.BeginCapture(s);
    if (is_older) {
      w.Record(a, s);
    } else {
      a = w.Allocate(MiB(8), s, w.HostPool());
    }
    w.Use(a, s);
    const GraphHandle graph = w.EndCapture(s);
    w.Drop(a);
    w.Launch(graph, s);
    w.Synchronize(s);
    w.Trim();
    EXPECT_EQ(w.Stats(w.HostPool()).reserved, MiB(8));
    w.DestroyGraph(graph);
    w.Trim();
    EXPECT_EQ(w.Stats(w.HostPool()).reserved, Bytes());
  }
}

TEST_P(Adapters, APromisedHitAsksTheDriverNothingUnlessACaptureIsAnnounced) {
  World& w = Start();
  const StreamHandle s = NewStream();
  w.Promise(s);
  w.Hold(s);
  const Range busy = w.Cycle(MiB(4), s);
  w.CheckEvery(0);
  const uint64_t calls = w.sim().calls().Total();
  EXPECT_EQ(w.Cycle(MiB(4), s), busy);
  EXPECT_EQ(w.sim().calls().Total(), calls);

  w.allocator().WillCapture();
  w.BeginCapture(s);
  EXPECT_FALSE(w.sim().ShareBytes(w.Cycle(MiB(4), s), busy));
  w.EndCapture(s);
  TARN_EXPECT_OK(w.allocator().DidCapture());
  EXPECT_EQ(w.allocator().Promise(kPerThreadStream).status().code(), Code::kInvalidHandle);
  TARN_EXPECT_OK(w.allocator().Promise(kLegacyStream));
}

TEST_P(Adapters, AnExpectedCaptureLapsesOnlyOnceItIsKnownToBeOver) {
  World& w = Start();
  Graphs& graphs = w.allocator().graphs();
  const StreamHandle s = NewStream();
  std::thread([&] { graphs.Expect(s); }).join();
  EXPECT_TRUE(graphs.AnyAnnouncedOrInProgress());
  EXPECT_EQ(w.allocator().DidCapture().code(), Code::kInvalidValue);
  w.BeginCapture(s);
  EXPECT_TRUE(graphs.AnyAnnouncedOrInProgress());
  w.FailCapture(s);
  EXPECT_FALSE(graphs.AnyAnnouncedOrInProgress());

  graphs.Expect(kPerThreadStream);
  w.BeginCapture(kPerThreadStream);
  EXPECT_TRUE(graphs.AnyAnnouncedOrInProgress());
  std::thread([&] { EXPECT_TRUE(graphs.AnyAnnouncedOrInProgress()); }).join();
  w.FailCapture(kPerThreadStream);

  graphs.Expect(s);
  EXPECT_FALSE(graphs.AnyAnnouncedOrInProgress());
  std::thread([&] { graphs.ForgetExpected(graphs.Expect(s)); }).join();
  EXPECT_FALSE(graphs.AnyAnnouncedOrInProgress());
}

TEST_P(Adapters, FindABlockAndItsWordByAnyOfItsBytes) {
  for (const DebugMode debug : {DebugMode::kOff, DebugMode::kOn}) {
    World& w = Start({}, {.debug = debug});
    w.CheckEvery(0);
    w.AllocatePlainWords();
    Allocator& allocator = w.allocator();
    const StreamHandle streams[] = {NewStream(), NewStream()};
    const auto holder = [&](Address address) {
      return allocator.BlockAround(address).value_or(LiveBlock()).bytes;
    };
    std::vector<Range> blocks;
    for (uint64_t i = 0; i < 300; ++i) {
      blocks.push_back(w.Allocate(Bytes(100 + 40 * i), streams[i % 2]));
      if (i >= 200) {
        EXPECT_EQ(holder(blocks[i - 200].end() - Bytes(1)), blocks[i - 200]);
      }
    }
    const Range last = blocks.back();
    EXPECT_EQ(holder(last.start + Bytes(7)), last);
    EXPECT_EQ(holder(last.end()), Range());
    EXPECT_FALSE(allocator.BlockAt(last.start + Bytes(7)));
    EXPECT_EQ(allocator.BlocksWithWords(nullptr).size(), blocks.size());

    EXPECT_FALSE(allocator.SwapWord(last.start, Word{1}, Word{2}));
    EXPECT_TRUE(allocator.SwapWord(last.start, Word{last.size.count()}, Word{2}));
    const LiveBlock found = allocator.BlockAt(last.start).value_or(LiveBlock());
    EXPECT_EQ(found.word, Word{2});
    EXPECT_EQ(found.stream, streams[1]);
    w.Free(last, streams[1]);
    EXPECT_EQ(holder(last.start + Bytes(7)), Range());
  }
}

}  // namespace
}  // namespace tarn::test_support
