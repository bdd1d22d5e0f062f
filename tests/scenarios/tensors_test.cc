// What the core keeps for a framework: its tensors' counts, sites, notes and history.
#include <array>
#include <memory>
#include <thread>
#include <tuple>
#include <vector>

#include "allocator/profile/out_of_memory.h"
#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

class TensorScenario : public Scenario {
 protected:
  World& Begin(SimConfig config = {}, const Options& options = {}) {
    FreeWhatIsLeft();
    running_ = &Start(config, options);
    running_->CheckEvery(0);
    running_->CountNoCalls();
    stream_ = NewStream();
    running_->Cycle(Bytes(1), stream_);  // It learns of the default pool.
    tensors().CountsOn({}).ResetPeaks();
    tensors().CountsOn({}).ResetSums();
    site = {};
    tensors().SetSiteHook([] { return static_cast<uint32_t>(site); });
    return *running_;
  }

  void TearDown() override {
    FreeWhatIsLeft();
    Scenario::TearDown();
  }

  Allocator& allocator() { return running_->allocator(); }
  Tensors& tensors() { return allocator().tensors(); }
  StreamHandle stream() const { return stream_; }
  Pool* DefaultPool() { return *allocator().DefaultPool({}); }
  TensorStats Counted(DeviceId device = {}) { return tensors().CountsOn(device).Read(); }
  Bytes Live() { return Bytes(Counted().all.bytes.current); }

  Address New(Bytes size, Pool* pool = nullptr, MaybeStream on = {}, const Note& note = nullptr) {
    const Result<Address> start = allocator().AllocateTensor(
        size, on.value_or(stream_), pool != nullptr ? *pool : *DefaultPool(), note);
    TARN_EXPECT_OK(start.status());
    return start.ok() ? *start : Address();
  }
  void Delete(Address start, const Note& note = nullptr) {
    EXPECT_TRUE(allocator().DropTensor(tensors().Find(start).value_or(Tensor()), note));
  }

  static inline SiteId site{};

 private:
  // The world does not know these blocks, so it can check only once they are gone.
  void FreeWhatIsLeft() {
    if (running_ == nullptr) return;
    allocator().CheckInvariants();
    for (const LiveBlock& block : allocator().BlocksWithWords(nullptr)) {
      TARN_EXPECT_OK(allocator().Free(block.bytes.start));
    }
  }

  World* running_ = nullptr;
  StreamHandle stream_{};
};
TARN_RUN_AT_EACH_PACE(TensorScenario);

auto Fields(const Count& count) {
  return std::tuple(count.current, count.peak, count.added, count.removed);
}

TEST_P(TensorScenario, ThePeakIsExactOverStreamsAndPoolsAndLeavesOutOtherBlocks) {
  for (const DebugMode debug : {DebugMode::kOff, DebugMode::kOn}) {
    World& w = Begin({}, {.debug = debug});
    const Address other = *allocator().AllocateAsync(MiB(64), stream(), {}, nullptr, Word{7});
    const Address first = New(MiB(2) + Bytes(1));
    const Address second = New(Bytes(100), w.CreatePool({}), NewStream());
    Delete(first);
    New(MiB(1));
    Delete(second);
    constexpr int64_t kMib = 1 << 20;
    const TensorStats stats = Counted();
    EXPECT_EQ(Fields(stats.all.blocks), std::tuple(1, 2, 3, 2));
    EXPECT_EQ(Fields(stats.all.bytes),
              std::tuple(kMib, 2 * kMib + 1024, 3 * kMib + 1024, 2 * kMib + 1024));
    EXPECT_EQ(Fields(stats.small.requested), std::tuple(kMib, kMib + 100, kMib + 100, 100));
    EXPECT_EQ(Fields(stats.large.blocks), std::tuple(0, 1, 1, 1));
    EXPECT_FALSE(tensors().Find(other));
    EXPECT_FALSE(allocator().DropIfPlain(other));

    tensors().CountsOn({}).ResetPeaks();
    tensors().CountsOn({}).ResetSums();
    EXPECT_EQ(Fields(Counted().all.bytes), std::tuple(kMib, kMib, 0, 0));
  }
}

TEST_P(TensorScenario, EveryKindOfFreeAndAResetTakeATensorOutOfTheCounts) {
  World& w = Begin();
  const auto note = std::make_shared<int>();
  const auto make = [&] { return New(KiB(1), nullptr, {}, note); };
  TARN_EXPECT_OK(allocator().FreeAsync(make(), stream()));
  TARN_EXPECT_OK(allocator().FreeAsync(make(), NewStream()));
  TARN_EXPECT_OK(allocator().Free(make()));
  TARN_EXPECT_OK(allocator().FreeToOwner(make()));
  const Address recorded = make();
  TARN_EXPECT_OK(allocator().RecordStream(recorded, NewStream()));
  Delete(recorded);
  EXPECT_EQ(Live(), Bytes());
  EXPECT_EQ(note.use_count(), 1);

  EXPECT_FALSE(allocator().DropIfPlain(make()));
  EXPECT_EQ(Live(), KiB(1));
  EXPECT_EQ(note.use_count(), 2);
  tensors().AddForeign({.start = Address(4096), .requested = KiB(1)});
  tensors().AddSegment(Address(4096), {{}, MiB(2)});
  w.ResetDevice();
  allocator().Refresh();
  EXPECT_EQ(Counted().reserved.current, 0);
  EXPECT_EQ(Live(), Bytes());
  EXPECT_EQ(note.use_count(), 1);
}

TEST_P(TensorScenario, APauseTakesOutThePoolsOwnTensorsAndTheForeignOnesInItsMemory) {
  World& w = Begin();
  Pool* const pool = w.CreatePool({});
  pool->ReserveForTensors();
  New(MiB(1));
  const Address kept = New(MiB(2), pool);
  const Address freed = New(MiB(4), pool);
  const Address segment = *allocator().Allocate(MiB(32), pool, Word{1});
  tensors().AddForeign({.start = segment, .requested = MiB(8)});
  tensors().AddForeign({.start = segment + MiB(8), .requested = MiB(16)});
  EXPECT_EQ(Live(), MiB(31));
  EXPECT_FALSE(allocator().DropIfPlain(segment));

  for (int twice = 0; twice < 2; ++twice) TARN_EXPECT_OK(w.Pause(pool));
  EXPECT_EQ(Live(), MiB(1));
  EXPECT_EQ(Counted().reserved.current, 0);
  EXPECT_TRUE(tensors().Find(kept).value_or(Tensor()).is_paused);
  Delete(freed);
  EXPECT_TRUE(tensors().RemoveForeign(segment));
  EXPECT_FALSE(tensors().RemoveForeign(segment));
  EXPECT_EQ(Live(), MiB(1));

  for (int twice = 0; twice < 2; ++twice) TARN_EXPECT_OK(w.Resume(pool));
  EXPECT_EQ(Live(), MiB(19));
  EXPECT_EQ(Bytes(Counted().reserved.current), pool->reserved());
}

TEST_P(TensorScenario, OfTwoTensorsAtOneAddressTheLaterIsMeant) {
  for (const DebugMode debug : {DebugMode::kOff, DebugMode::kOn}) {
    Begin({}, {.debug = debug});
    const Address arena = New(MiB(8));
    const auto size_there = [&] { return tensors().Find(arena).value_or(Tensor()).size; };
    tensors().AddForeign({.start = arena, .requested = MiB(1)});
    EXPECT_FALSE(allocator().DropIfPlain(arena));
    EXPECT_EQ(size_there(), MiB(1));
    EXPECT_TRUE(tensors().RemoveForeign(arena));
    EXPECT_EQ(size_there(), MiB(8));
  }
  Begin();
  const Address reused = New(MiB(8));
  Delete(reused);
  tensors().AddForeign({.start = reused, .requested = MiB(1)});
  EXPECT_EQ(New(MiB(8)), reused);
  EXPECT_FALSE(tensors().Find(reused).value_or(Tensor{.is_foreign = true}).is_foreign);
}

TEST_P(TensorScenario, TheSmallAndLargePartsOfReservedKeepTheirPeaks) {
  Begin();
  tensors().AddSegment(Address(4096), {{}, MiB(64)});
  tensors().AddForeign({.start = Address(4096), .requested = MiB(1)});
  EXPECT_EQ(Fields(Counted().large_reserved), std::tuple(63 << 20, 64 << 20, 64 << 20, 1 << 20));
  tensors().RemoveForeign(Address(4096));
  tensors().AddSegment(Address(4096), {{}, MiB(60)});
  EXPECT_EQ(Fields(Counted().small_reserved), std::tuple(0, 1 << 20, 1 << 20, 1 << 20));
  EXPECT_EQ(Fields(Counted().reserved), std::tuple(60 << 20, 64 << 20, 64 << 20, 4 << 20));
}

TEST_P(TensorScenario, ARefusedPauseLeavesTheCounts) {
  World& w = Begin();
  Pool* const pool = w.CreatePool({});
  TARN_EXPECT_OK(allocator().Export(New(MiB(2), pool)).status());
  EXPECT_EQ(allocator().Pause(pool, PauseMode::kKeep).code(), Code::kNotPermitted);
  EXPECT_EQ(Fields(Counted().all.blocks), std::tuple(1, 1, 1, 0));
}

TEST_P(TensorScenario, TheReservedPeakIsThatOfTheAddedPoolsAndSegmentsTogether) {
  World& w = Begin();
  Pool* const early = w.CreatePool({});
  Pool* const late = w.CreatePool({});
  const Address first = New(MiB(64), early);
  for (Pool* const pool : {early, early, late}) pool->ReserveForTensors();
  New(MiB(128));
  EXPECT_EQ(Bytes(Counted().reserved.current), MiB(64));
  TARN_EXPECT_OK(allocator().Free(first));
  TARN_EXPECT_OK(allocator().TrimTo({}, early));
  New(MiB(32), late);
  tensors().AddSegment(Address(4096), {{}, MiB(40)});
  EXPECT_EQ(tensors().RemoveSegment(Address(4096)).value_or(Tensors::Segment()).size, MiB(40));
  EXPECT_FALSE(tensors().RemoveSegment(Address(4096)));

  const TensorStats stats = Counted();
  EXPECT_EQ(Fields(stats.reserved), std::tuple(32 << 20, 72 << 20, 136 << 20, 104 << 20));
  const PageCounters of_early = early->Stats().calls.pages;
  EXPECT_EQ(stats.pages.added, of_early.created + late->Stats().calls.pages.created);
  EXPECT_EQ(stats.pages.removed, of_early.released);
  EXPECT_EQ(stats.releasing.pages, stats.pages.removed);
}

TEST_P(TensorScenario, PinnedTensorsCountApartAndAreNotRounded) {
  World& w = Begin();
  const Address pinned = New(Bytes(100), w.HostPool());
  EXPECT_EQ(Counted(tarn::kHost).all.bytes.current, 100);
  EXPECT_EQ(Live(), Bytes());
  Delete(pinned);
  EXPECT_EQ(Fields(Counted(tarn::kHost).all.bytes), std::tuple(0, 100, 100, 100));
}

TEST_P(TensorScenario, SmallTensorsGetASiteOnlyOnceTheyHoldAHundredth) {
  Begin();
  Catalog& catalog = allocator().profiler().catalog();
  New(MiB(198));
  site = catalog.Intern(std::array{"net.py:3 in forward", "train.py:9 in <module>"});
  for (int i = 0; i < 7; ++i) New(MiB(1));
  tensors().AddForeign({.start = Address(4096), .requested = MiB(3)});
  tensors().AddForeign({.start = Address(8192), .requested = MiB(9), .device = DeviceId{1}});
  EXPECT_EQ(ExplainTensors(tensors().List(), {}, catalog),
            "\nLive tensors, by Python line:"
            "\n  198.00 MiB in 1 block: the backward pass, or another C++ thread"
            "\n    8.00 MiB in 6 blocks: net.py:3 in forward"
            "\n               from train.py:9 in <module>"
            "\n    2.00 MiB in 2 blocks: small tensors, from any line");
}

TEST_P(TensorScenario, TheHistoryKeepsTheLatestEventsOfTheChosenKindsAndTheirNotes) {
  Begin();
  TensorHistory& history = tensors().history();
  const auto note = std::make_shared<int>();
  Delete(New(Bytes(1)));
  history.Keep(TensorEvent::kAllocated | TensorEvent::kFailed, 3);
  Delete(New(Bytes(2), nullptr, {}, note), note);
  EXPECT_EQ(note.use_count(), 2);
  const Address live = New(Bytes(3), nullptr, {}, note);
  tensors().Record(TensorEvent::kFailed, {.requested = Bytes(4)});
  tensors().Record(TensorEvent::kRetried, {});
  New(Bytes(5));
  std::vector<std::pair<int, uint64_t>> events;
  for (const TensorEvent& event : history.Read()) {
    events.emplace_back(event.kind, event.tensor.requested.count());
  }
  EXPECT_EQ(events, (decltype(events){{1, 3}, {8, 4}, {1, 5}}));
  EXPECT_EQ(std::pair(Counted().retries, Counted().failures), std::pair(int64_t{1}, int64_t{1}));
  EXPECT_EQ(note.use_count(), 3);

  history.Clear();
  EXPECT_EQ(tensors().Find(live).value_or(Tensor()).note, note);
  Delete(live);
  EXPECT_EQ(note.use_count(), 1);
  EXPECT_EQ(New(Bytes(3)), live);
  EXPECT_EQ(tensors().Find(live).value_or(Tensor{.note = note}).note, nullptr);
}

TEST_P(TensorScenario, FreesThatRaceWithPausesCountOnce) {
  World& w = Begin();
  Pool* const pool = w.CreatePool({});
  const Address segment = *allocator().Allocate(MiB(1), pool, Word{1});
  std::vector<Address> own;
  for (uint64_t i = 0; i < 500; ++i) {
    own.push_back(New(KiB(1), pool));
    tensors().AddForeign({.start = segment + KiB(i), .requested = KiB(1)});
  }
  std::thread freeing([&] {
    for (uint64_t i = 0; i < own.size(); ++i) {
      Delete(own[i]);
      EXPECT_TRUE(tensors().RemoveForeign(segment + KiB(i)));
    }
  });
  for (int i = 0; i < 20; ++i) {
    TARN_EXPECT_OK(allocator().Pause(pool, PauseMode::kDrop));
    TARN_EXPECT_OK(allocator().Resume(pool));
  }
  freeing.join();
  EXPECT_EQ(Counted().all.blocks.current, 0);
  EXPECT_EQ(Live(), Bytes());
}

}  // namespace
}  // namespace tarn::test_support
