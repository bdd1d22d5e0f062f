// Once a pool is often short of memory, its streams wait for each other on the device.
#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

class DeviceWaits : public Scenario {
 protected:
  // Two streams take turns with most of the pool, until the host has waited for several.
  World& StartTight(Duration timeout = Duration::max()) {
    World& w = Start({}, {.limit = MiB(400)}, timeout);
    for (StreamHandle& stream : streams_) stream = NewStream();
    GoOnWait();
    for (int turn = 0; turn < 5; ++turn) UseAndHold(w, streams_[turn % 2], MiB(300));
    w.sim().GoAll();
    w.sim().FinishAll();
    w.Trim();
    host_waits_ = w.Stats().calls.pages.waits;
    return w;
  }
  static Range UseAndHold(World& w, StreamHandle stream, Bytes size) {
    const Range block = w.Allocate(size, stream);
    w.Hold(stream);
    w.Use(block, stream);
    w.Free(block, stream);
    TARN_EXPECT_OK(w.allocator().FenceStream(stream));
    return block;
  }
  bool HostHasWaited(World& w) const { return w.Stats().calls.pages.waits != host_waits_; }

  StreamHandle streams_[3] = {};
  uint64_t host_waits_ = 0;
};
TARN_RUN_AT_EACH_PACE(DeviceWaits);

TEST_P(DeviceWaits, KeepTheHostGoingAndTheUsesInOrder) {
  World& w = StartTight();
  for (int turn = 0; turn < 12; ++turn) UseAndHold(w, streams_[turn % 3], MiB(200 + 15 * turn));
  EXPECT_FALSE(HostHasWaited(w));
}

TEST_P(DeviceWaits, AreForTheOldestFreeThatWillDo) {
  World& w = StartTight();
  const StreamHandle first = NewStream();
  const Range older = UseAndHold(w, first, MiB(200));
  UseAndHold(w, NewStream(), MiB(200));
  EXPECT_EQ(w.Cycle(MiB(200), streams_[2]), older);
  w.Go(first);
  w.sim().calls().OnWait({});
  w.Synchronize(streams_[2]);
}

TEST_P(DeviceWaits, AreNotForAStalledStreamThatHasLittleToGive) {
  World& w = StartTight();
  UseAndHold(w, NewStream(), KiB(1));
  const StreamHandle giver = NewStream();
  UseAndHold(w, giver, MiB(300));
  w.Cycle(MiB(300), streams_[2]);
  w.Go(giver);
  w.sim().calls().OnWait({});
  w.Synchronize(streams_[2]);
  EXPECT_FALSE(HostHasWaited(w));
}

TEST_P(DeviceWaits, AStreamThatTakesEverythingLeavesASmallOneItsBlock) {
  World& w = StartTight();
  const Range small = UseAndHold(w, streams_[2], MiB(10));
  UseAndHold(w, streams_[0], MiB(300));
  UseAndHold(w, streams_[1], MiB(300));
  const uint64_t misses = w.Stats().calls.misses;
  EXPECT_EQ(w.Cycle(MiB(10), streams_[2]), small);
  EXPECT_EQ(w.Stats().calls.misses, misses);
}

TEST_P(DeviceWaits, CoverEveryStreamForABlockThatWasFreedToItsOwner) {
  for (const auto free : {&World::Drop, &World::FreeToOwner}) {
    World& w = StartTight();
    const auto [owner, reader, third] = streams_;
    const Range a = w.Allocate(MiB(300), owner);
    w.Order(owner, reader);
    w.Hold(reader);
    w.Use(a, reader);
    (w.*free)(a);
    TARN_EXPECT_OK(w.allocator().FenceStream(owner));
    EXPECT_TRUE(w.sim().ShareBytes(a, w.Cycle(MiB(300), third)));
    EXPECT_FALSE(HostHasWaited(w));
  }
}

TEST_P(DeviceWaits, LeaveTheBytesUnusableToAnyoneElse) {
  World& w = StartTight();
  UseAndHold(w, streams_[0], MiB(400));
  w.Cycle(MiB(8), streams_[1]);
  w.Allocate(MiB(300), kHost);
  EXPECT_TRUE(HostHasWaited(w));
}

TEST_P(DeviceWaits, AreNotQueuedInVainOrWhereThereIsATimeOut) {
  for (const bool has_timeout : {false, true}) {
    World& w = StartTight(has_timeout ? kTimeout : Duration::max());
    UseAndHold(w, streams_[0], MiB(300));
    const uint64_t before = w.sim().calls().Count(DriverCall::kQueueWait);
    EXPECT_EQ(Refusal(MiB(has_timeout ? 300 : 500), streams_[2]),
              has_timeout ? Code::kOk : Code::kOutOfMemory);
    EXPECT_EQ(w.sim().calls().Count(DriverCall::kQueueWait), before);
  }
}

}  // namespace
}  // namespace tarn::test_support
