// What holds for every kind of memory, even when the driver fails, and what is special to each.
#include <functional>
#include <string>
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

struct Kind {
  const char* name;
  Options options;
  bool can_map = true;
  Bytes largest_reservation = Bytes::Max();
  bool pinned = false;
};

const Kind kKinds[] = {
    {"Mapped", {.backing = Backing::kMapped}}, {"Unmoving", {.moves = MovePolicy::kOff}},
    {"ShortReservations", {}, true, GiB(4)},   {"Plain", {.backing = Backing::kPlain}},
    {"WhereNothingMaps", {}, false},           {"Separate", {.backing = Backing::kSeparate}},
    {"Debug", {.debug = DebugMode::kOn}},      {.name = "Pinned", .pinned = true},
};

void PrintTo(const Kind& kind, std::ostream* out) { *out << kind.name; }

class EveryBacking : public testing::TestWithParam<Kind> {
 protected:
  World& Start(Bytes limit = MiB(256), int devices = 1) {
    Options options = GetParam().options;
    options.limit = options.host_limit = limit;
    options.timeout = std::chrono::milliseconds(20);
    world_.reset();
    World& w = world_.emplace(SimConfig{.devices = devices,
                                        .can_map = GetParam().can_map,
                                        .largest_reservation = GetParam().largest_reservation,
                                        .progress = Progress::kManual,
                                        .patience = std::chrono::seconds(2)},
                              options);
    pool = GetParam().pinned ? w.HostPool() : nullptr;
    s1 = w.NewStream(StreamKind::kNonBlocking);
    s2 = w.NewStream(StreamKind::kNonBlocking);
    return w;
  }

  void TearDown() override { world_.reset(); }

  void ExpectUsableAndThenEmpty() {
    world_->sim().GoAll();
    world_->sim().FinishAll();
    world_->Trim();
    world_->Cycle(MiB(200), s1, pool);
    world_->Trim();
    EXPECT_EQ(world_->sim().Used() + world_->sim().HostUsed(), Bytes());
  }

  // Runs `steps` once for each driver call that they cause, which is made to fail.
  void Sweep(const std::function<void(World&)>& steps) {
    for (const Code code : {Code::kOutOfMemory, Code::kUnknown}) {
      uint64_t n = 1;
      for (bool reached = true; reached && !HasFailure(); ++n) {
        SCOPED_TRACE(testing::Message() << "call " << n << " gives " << static_cast<int>(code));
        World& w = Start();
        w.FailNth(n, code);
        steps(w);
        reached = !w.CancelFailure();
        ExpectUsableAndThenEmpty();
        world_.reset();
      }
      EXPECT_GT(n, 5U);
    }
  }

  // One failure may spoil only one attempt.
  Range AllocateOrRetry(Bytes size, MaybeStream stream, Contents contents = Contents::kAny) {
    const Result<Range> first = world_->TryAllocate(size, stream, pool, contents);
    EXPECT_TRUE(first.ok() || !world_->CancelFailure()) << first.status().message();
    const Range block = first.ok() ? *first : world_->Allocate(size, stream, pool, contents);
    if (stream) world_->Use(block, *stream);
    return block;
  }

  Pool* pool = nullptr;
  StreamHandle s1{};
  StreamHandle s2{};

 private:
  std::optional<World> world_;
};
INSTANTIATE_TEST_SUITE_P(, EveryBacking, testing::ValuesIn(kKinds),
                         testing::PrintToStringParamName());

TEST_P(EveryBacking, ServesEverySizeAndGivesAllBack) {
  World& w = Start(GiB(16));
  std::vector<Range> blocks;
  for (const Bytes size :
       {Bytes(1), Bytes(1000), MiB(1), MiB(16), MiB(33) + Bytes(1), GiB(3), GiB(3)}) {
    blocks.push_back(w.Allocate(size, s1, pool));
    w.Use(blocks.back(), s1);
  }
  for (size_t i = 0; i < blocks.size(); ++i)
    w.Free(blocks[i], i % 2 == 0 ? kHost : MaybeStream(s1));
  ExpectUsableAndThenEmpty();
}

TEST_P(EveryBacking, BytesInUseReachNoOtherStream) {
  World& w = Start();
  const Range declared = w.Allocate(MiB(16), s2, pool);
  const Range freed = w.Allocate(MiB(16), s1, pool);
  w.Order(s2, s1);
  w.Hold(s1);
  w.Record(declared, s1);
  w.Use(declared, s1);
  w.Use(freed, s1);
  w.Free(declared, s2);
  w.Free(freed, s1);
  const Range next = w.Allocate(MiB(16), s2, pool);
  EXPECT_FALSE(w.sim().ShareBytes(next, freed) || w.sim().ShareBytes(next, declared));
}

TEST_P(EveryBacking, CachedBytesServeALargerRequestAndTheLimitHolds) {
  World& w = Start();
  w.Cycle(MiB(128), s1, pool);
  const Range large = w.Allocate(MiB(192), s2, pool);
  EXPECT_EQ(w.TryAllocate(MiB(128), s1, pool).status().code(), Code::kOutOfMemory);
  w.Free(large, s2);
  ExpectUsableAndThenEmpty();
}

TEST_P(EveryBacking, ZeroesOnRequest) {
  World& w = Start();
  const Range dirty = w.Allocate(KiB(4), s1, pool);
  w.sim().Store(dirty, 7, s1);
  w.Free(dirty, s1);
  w.Synchronize(s1);
  const auto seen = w.sim().Load(w.Allocate(KiB(4), s1, pool, Contents::kZero), s1);
  w.Synchronize(s1);
  EXPECT_EQ(*seen, std::vector<uint8_t>(4096, 0));
}

TEST_P(EveryBacking, AGraphKeepsItsBlocks) {
  World& w = Start();
  w.BeginCapture(s1);
  const Range block = w.Cycle(MiB(40), s1, pool);
  w.Cycle(MiB(8), s2, pool);
  w.Trim();
  const GraphHandle graph = w.EndCapture(s1);
  EXPECT_FALSE(w.sim().ShareBytes(w.Cycle(MiB(40), s1, pool), block));
  w.Trim();
  w.Launch(graph, s2);
  w.DestroyGraph(graph);
  ExpectUsableAndThenEmpty();
}

TEST_P(EveryBacking, BadFreesAreRefused) {
  World& w = Start();
  const Range live = w.Allocate(MiB(1), s1, pool);
  const Range dead = w.Cycle(MiB(1), s1, pool);
  for (const Address bad : {dead.start, live.start + Bytes(256), Address::Of(&w)}) {
    EXPECT_EQ(w.allocator().FreeAsync(bad, s1).code(), Code::kInvalidValue);
    EXPECT_EQ(w.allocator().Free(bad).code(), Code::kInvalidValue);
    EXPECT_EQ(w.allocator().FreeHost(bad).code(), Code::kInvalidValue);
  }
  EXPECT_EQ(w.TryAllocate(Bytes::Max(), s1, pool).status().code(), Code::kOutOfMemory);
}

TEST_P(EveryBacking, APeerReachesOldAndNewMemoryAndItsWorkIsAwaited) {
  World& w = Start(MiB(256), 2);
  const Range a = w.Allocate(MiB(8), kHost, pool);
  if (!GetParam().pinned) {
    EXPECT_FALSE(w.sim().IsAccessible(a, DeviceId{1}));
    TARN_ASSERT_OK(w.allocator().EnableAccess(*w.allocator().DefaultPool({}), DeviceId{1}));
  }
  const Range b = w.Allocate(MiB(64), kHost, pool);
  w.sim().SetDevice(DeviceId{1});
  const StreamHandle peer = w.NewStream(StreamKind::kNonBlocking);
  w.sim().SetDevice({});
  w.Use(a, peer);
  w.Use(b, peer);
  if (GetParam().pinned) w.Synchronize(peer);
  w.Free(b, kHost);
  w.Use(w.Allocate(MiB(200), kHost, pool), peer);
  w.Synchronize(peer);
}

TEST_P(EveryBacking, WorksAgainAfterEachDeviceReset) {
  World& w = Start();
  for (int round = 0; round < 3; ++round) {
    w.Allocate(MiB(100), s1, pool);
    w.BeginCapture(s1);
    w.Cycle(MiB(8), s1, pool);
    w.EndCapture(s1);
    const Range pending = w.Allocate(MiB(8), s1, pool);
    w.Record(pending, s2);
    w.Free(pending, s1);
    w.Cycle(MiB(8), kLegacyStream, pool);
    w.ResetDevice();
    s1 = w.NewStream(StreamKind::kNonBlocking);
    s2 = w.NewStream(StreamKind::kNonBlocking);
    w.Cycle(MiB(200), round == 0 ? kLegacyStream : s1, pool);
    w.Trim();
  }
  ExpectUsableAndThenEmpty();
}

TEST_P(EveryBacking, AnyDriverCallOfAGrowthOrATrimMayFail) {
  Sweep([&](World& w) {
    const Range a = AllocateOrRetry(MiB(6), s1, Contents::kZero);
    const Range b = AllocateOrRetry(MiB(3), kHost);
    w.Order(s1, s2);
    w.Record(a, s2);
    w.Use(a, s2);
    w.Free(a, s1);
    w.Trim();
    w.Free(b, kHost);
    w.Trim();
  });
}

TEST_P(EveryBacking, AnyDriverCallOfAMoveOrAShortageMayFail) {
  Sweep([&](World& w) {
    const Range first = AllocateOrRetry(MiB(80), s1);
    const Range kept = AllocateOrRetry(MiB(40), s1);
    const Range last = AllocateOrRetry(MiB(80), s1);
    w.Free(first, s1);
    w.Free(last, s1);
    w.Free(AllocateOrRetry(MiB(130), s2), s2);
    w.Free(kept, s1);
  });
}

TEST_P(EveryBacking, AnyDriverCallOfACaptureMayFail) {
  Sweep([&](World& w) {
    const Range before = AllocateOrRetry(MiB(2), s1);
    w.BeginCapture(s1);
    w.Order(s1, s2);
    w.Free(AllocateOrRetry(MiB(4), s2, Contents::kZero), s2);
    w.Use(before, s1);
    w.Free(before, s1);
    w.Order(s2, s1);
    w.Use({}, s1);
    const Range output = AllocateOrRetry(MiB(4), s1);
    const GraphHandle graph = w.EndCapture(s1);
    w.Free(AllocateOrRetry(MiB(4), s2), s2);
    w.Launch(graph, s1);
    w.DestroyGraph(graph);
    w.Free(output, s1);
  });
}

using Backings = Scenario;
TARN_RUN_AT_EACH_PACE(Backings);

TEST_P(Backings, MappedPagesAreRefusedWhereTheDeviceHasNone) {
  World& w = Start({.can_map = false});
  const Result<Pool*> pool = w.allocator().CreatePool({}, {.backing = Backing::kMapped});
  EXPECT_EQ(
      pool.ok() ? w.allocator().Allocate(MiB(1), *pool).status().code() : pool.status().code(),
      Code::kNotSupported);
}

TEST_P(Backings, IdleMemoryRescuesARequestThatTheDriverRoundsUp) {
  World& w = Start({.capacity = MiB(1280)}, {.backing = Backing::kSeparate});
  const StreamHandle stream = NewStream();
  w.Cycle(MiB(256), stream);
  w.Allocate(KiB(512), stream);
  w.Cycle(MiB(1022) + KiB(1), stream);
}

TEST_P(Backings, ABlockThatCannotBeZeroedIsNotLeftLive) {
  World& w = Start({}, {.zero = ZeroPolicy::kAlways});
  w.sim().calls().FailNth(1, Code::kUnknown, DriverCall::kFill);
  // An ordinary free would be refused here.
  w.allocator().WillCapture();
  EXPECT_EQ(w.allocator().Allocate(MiB(1)).status().code(), Code::kUnknown);
  TARN_EXPECT_OK(w.allocator().DidCapture());
  EXPECT_EQ(w.Stats().calls.live, Bytes());
  TARN_EXPECT_OK(w.allocator().TrimTo(Bytes()));
  EXPECT_EQ(w.sim().Used(), Bytes());
}

TEST_P(Backings, AnyByteOfALiveBlockFindsItAndNoOtherDoes) {
  for (const DebugMode debug : {DebugMode::kOff, DebugMode::kOn}) {
    World& w = Start({}, {.debug = debug});
    Pool* const pool = w.CreatePool({.debug = debug});
    const auto find = [&](Address address) { return w.allocator().Find(address); };
    for (Pool* const from : {pool, w.HostPool()}) {
      const Range block = w.Allocate(Bytes(1000), NewStream(), from);
      for (const Address address : {block.start, block.start + Bytes(999)}) {
        EXPECT_EQ(find(address).bytes, block);
        EXPECT_EQ(find(address).pool, from);
      }
      EXPECT_EQ(find(block.end()).bytes, Range());
      w.Free(block, kHost);
      EXPECT_EQ(find(block.start).bytes, Range());
      EXPECT_EQ(find(block.start).pool, from);
    }
    EXPECT_EQ(find(Address::Of(&w)).pool, nullptr);
  }
}

TEST_P(Backings, ASmallBlockPinsALargePlainAllocationOnlyIfItMust) {
  for (const MaybeStream stream : {kHost, MaybeStream(kLegacyStream)}) {
    World& w = Start({.capacity = GiB(1)}, {.backing = Backing::kPlain});
    w.Free(w.Allocate(MiB(600), stream), stream);
    const Range small = w.Allocate(KiB(1), stream);
    w.Free(w.Allocate(MiB(700), stream), stream);
    w.Free(small, stream);
    w.Free(w.Allocate(GiB(1), stream), stream);
    w.Allocate(KiB(1), stream);
  }
}

TEST_P(Backings, AccessToMappedPagesStartsNoContextOnThePeer) {
  World& w = Start({.devices = 2});
  const Range block = w.Allocate(MiB(1), kHost);
  const uint64_t before = w.sim().calls().Count(DriverCall::kPrimaryContext);
  TARN_EXPECT_OK(w.allocator().EnableAccess(nullptr, DeviceId{1}));
  EXPECT_EQ(w.sim().calls().Count(DriverCall::kPrimaryContext), before);
  EXPECT_TRUE(w.sim().IsAccessible(block, DeviceId{1}));
}

TEST_P(Backings, AccessIsRefusedToADeviceThatIsNoPeer) {
  World& w = Start({.devices = 2, .peers = false});
  Pool* const pool = w.CreatePool({});
  EXPECT_EQ(w.allocator().EnableAccess(pool, DeviceId{1}).code(), kNoPeerAccess);
  EXPECT_EQ(w.allocator().EnableAccess(pool, DeviceId{2}).code(), Code::kInvalidDevice);
  w.Cycle(MiB(8), NewStream(), pool);
}

using Pinned = Scenario;
TARN_RUN_AT_EACH_PACE(Pinned);

TEST_P(Pinned, LargeBlocksWasteUnderTwoPercent) {
  for (const Bytes size : {MiB(1025), MiB(129), MiB(257) + Bytes(1), GiB(8) + Bytes(1)}) {
    World& w = Start();
    w.Allocate(size, kHost, w.HostPool());
    EXPECT_LT(w.sim().HostUsed(), size + size / 50);
  }
}

TEST_P(Pinned, ManyBlocksOfAnyOneSizeWasteLittle) {
  for (const Bytes size : {KiB(300), KiB(700), KiB(1100), KiB(2100)}) {
    World& w = Start();
    for (int i = 0; i < 42; ++i) w.Allocate(size, kHost, w.HostPool());
    EXPECT_LT(w.sim().HostUsed(), size * 44);
  }
}

TEST_P(Pinned, ABufferThatKeepsGrowingDoesNotLeaveEverySizeBehind) {
  World& w = Start();
  for (uint64_t size = 1; size <= 256; ++size) w.Drop(w.Allocate(MiB(size), kHost, w.HostPool()));
  EXPECT_LE(w.sim().HostUsed(), MiB(520));
}

TEST_P(Pinned, ALargerRequestDoesNotGetASmallerCachedBlockAndAWarmOneCostsNothing) {
  World& w = Start();
  w.Free(w.Allocate(MiB(150), kHost, w.HostPool()), kHost);
  const Range larger = w.Allocate(MiB(200), kHost, w.HostPool());
  EXPECT_TRUE(w.sim().IsAccessible(larger));
  w.Free(larger, kHost);
  const uint64_t before = w.sim().calls().Count(DriverCall::kAllocateHost);
  for (int i = 0; i < 20; ++i) w.Free(w.Allocate(MiB(200), kHost, w.HostPool()), kHost);
  EXPECT_EQ(w.sim().calls().Count(DriverCall::kAllocateHost), before);
}

TEST_P(Pinned, NotEvenItsOwnStreamReusesABlockBeforeItsCopyEnds) {
  World& w = Start({}, {.host_limit = MiB(128)});
  const StreamHandle s = NewStream();
  w.Hold(s);
  const Range first = w.Cycle(MiB(64), s, w.HostPool());
  EXPECT_FALSE(w.sim().ShareBytes(w.Allocate(MiB(64), s, w.HostPool()), first));
  EXPECT_FALSE(Waited());
  GoOnWait();
  w.Allocate(MiB(64), s, w.HostPool());
  EXPECT_TRUE(Waited());
}

TEST_P(Pinned, AFreeWaitsForADeviceThatNeverCalledTheAllocator) {
  World& w = Start({.devices = 2});
  const Range block = w.Allocate(MiB(8), kHost, w.HostPool());
  w.sim().SetDevice(DeviceId{1});
  w.Hold(kLegacyStream);
  w.Use(block, kLegacyStream);
  w.sim().SetDevice({});
  GoOnWait();
  w.Free(block, kHost);
  w.Allocate(MiB(8), kHost, w.HostPool());
  EXPECT_TRUE(Waited());
}

TEST_P(Pinned, ResettingOneDeviceLeavesAnothersBlocks) {
  World& w = Start({.devices = 2});
  // Not through the world, whose totals know nothing of this reset.
  TARN_EXPECT_OK(w.allocator().Allocate(MiB(8), *w.allocator().HostPool()));
  w.CheckEvery(0);
  w.sim().SetDevice(DeviceId{1});
  const Range block = w.Allocate(MiB(8), kHost, w.HostPool());
  w.sim().ResetDevice(DeviceId{0});
  w.Trim();
  EXPECT_TRUE(w.sim().IsAccessible(block, DeviceId{1}));
  w.Free(block, kHost);
}

TEST_P(Pinned, TheDriversOwnGoesBackToIt) {
  World& w = Start();
  Address foreign;
  TARN_ASSERT_OK(w.sim().AllocateHost(w.sim().ContextOf(kLegacyStream), MiB(4), foreign));
  TARN_EXPECT_OK(w.allocator().FreeHost(foreign));
  EXPECT_EQ(w.sim().HostUsed(), Bytes());
}

}  // namespace
}  // namespace tarn::test_support
