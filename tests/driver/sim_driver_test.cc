// The contract suite on the simulated device, and what only the simulation does.
#include "allocator/driver/sim/sim_driver.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <thread>

#include "tests/driver/contract.h"

namespace tarn {
namespace {

using Lines = std::vector<std::string>;

class SimRig : public Rig {
 public:
  Driver& driver() override { return sim_; }

  void Hold(StreamHandle stream) override { sim_.Hold(stream); }
  void Go() override { sim_.GoAll(); }
  void Use(Range range, StreamHandle stream) override { sim_.Use(range, stream); }
  void WaitEvent(StreamHandle stream, EventHandle event) override { sim_.WaitEvent(stream, event); }
  void Order(StreamHandle earlier, StreamHandle later) override { sim_.Order(earlier, later); }
  Code BeginCapture(StreamHandle stream, CaptureMode /*mode*/) override {
    return sim_.BeginCapture(stream);
  }
  Code EndCapture(StreamHandle stream, GraphHandle* graph) override {
    return graph != nullptr ? sim_.EndCapture(stream, *graph) : sim_.EndCapture(stream);
  }
  size_t CountNodes(GraphHandle graph) override { return sim_.CountNodes(graph); }
  GraphHandle Clone(GraphHandle graph) override { return sim_.Clone(graph); }
  void DestroyGraph(GraphHandle graph) override { sim_.DestroyGraph(graph); }
  GraphHandle Instantiate(GraphHandle graph) override { return sim_.Instantiate(graph); }
  void Launch(GraphHandle executable, StreamHandle stream) override {
    sim_.Launch(executable, stream);
  }
  void DestroyExecutable(GraphHandle executable) override { sim_.DestroyGraph(executable); }
  void ResetDevice() override { sim_.ResetDevice(); }
  void Fault() override { sim_.Fault(); }

  void InSecondContext(const std::function<void()>& body) override {
    const Context second = sim_.CreateContext({});
    sim_.SetContext(second);
    body();
    sim_.DestroyContext(second);
  }

  void MakeCurrent(const Context& context) override { sim_.SetContext(context); }
  bool IsAccessible(Range range) override { return sim_.IsAccessible(range); }
  bool AreSameBytes(Range first, Range second) override { return sim_.ShareBytes(first, second); }

  bool WasFilled(Range range, uint8_t value) override {
    const auto bytes = sim_.Load(range, kLegacyStream);
    sim_.Finish(kLegacyStream);
    return std::ranges::count(*bytes, value) == static_cast<ptrdiff_t>(range.size.count());
  }

  std::string Problems() override {
    std::string problems;
    for (const std::string& line : sim_.Violations()) problems += line + "\n";
    for (const std::string& line : sim_.Leaks()) problems += "leaked " + line + "\n";
    return problems;
  }

 private:
  SimDriver sim_{{.progress = Progress::kManual, .patience = std::chrono::seconds(2)}};
};

// Two streams, and three adjacent mappings of which the first and the last are one page.
class Machine : public SimDriver {
 public:
  explicit Machine(SimConfig config = {.devices = 2, .progress = Progress::kManual})
      : SimDriver(config) {
    TARN_EXPECT_OK(CurrentContext(context));
    TARN_EXPECT_OK(ReserveAddresses(MiB(8), all.start));
    first = {all.start, MiB(2)};
    other = {first.end(), MiB(2)};
    alias = {other.end(), MiB(2)};
    PageHandle other_page{};
    TARN_EXPECT_OK(CreatePage({}, MiB(2), page));
    TARN_EXPECT_OK(CreatePage({}, MiB(2), other_page));
    TARN_EXPECT_OK(Map(first, page));
    TARN_EXPECT_OK(Map(other, other_page));
    TARN_EXPECT_OK(Map(alias, page));
    TARN_EXPECT_OK(GrantAccess({all.start, MiB(6)}, {}));
  }

  StreamHandle NewStream(StreamKind kind = StreamKind::kNonBlocking) {
    StreamHandle stream{};
    TARN_EXPECT_OK(CreateStream(kind, 0, stream));
    return stream;
  }

  EventHandle RecordOn(StreamHandle stream, EventKind kind = EventKind::kFence) {
    EventHandle event{};
    TARN_EXPECT_OK(CreateEvent(context, kind, event));
    TARN_EXPECT_OK(RecordEvent(event, stream));
    return event;
  }

  // The kind of each violation.
  Lines Caught() const {
    Lines kinds = Violations();
    for (std::string& line : kinds) line.resize(line.find(':'));
    return kinds;
  }

  size_t Unfinished() const { return Resources().unfinished_work; }

  Context context;
  Range all{.size = MiB(8)};
  Range first;
  Range other;
  Range alias;
  PageHandle page{};
  StreamHandle s1 = NewStream();
  StreamHandle s2 = NewStream();
};

TEST(Oracle, CatchesReuseOnAnotherStreamUnderAnyAddress) {
  for (const bool through_alias : {false, true}) {
    Machine m;
    m.Use({m.first.start + KiB(4), Bytes(1)}, m.s1);
    m.HandOut(through_alias ? m.alias : m.first, m.s2);
    EXPECT_EQ(m.Caught(), Lines{"unordered reuse"});
  }
}

TEST(Oracle, CatchesReuseForNoStreamAndForACapture) {
  Machine m;
  m.Use(m.first, m.s1);
  m.Use(m.other, m.s1);
  m.HandOut(m.first);
  TARN_ASSERT_OK(m.BeginCapture(m.s1));
  m.HandOut(m.other, m.s1);
  EXPECT_EQ(m.Caught(), Lines(2, "unordered reuse"));
}

TEST(Oracle, CatchesReuseOnAReissuedHandle) {
  Machine m;
  m.Use(m.first, m.s1);
  TARN_ASSERT_OK(m.DestroyStream(m.s1));
  ASSERT_EQ(m.NewStream(), m.s1);
  m.HandOut(m.first, m.s1);
  EXPECT_EQ(m.Caught(), Lines{"unordered reuse"});
}

TEST(Oracle, CatchesAFenceRecordedBeforeTheUse) {
  Machine m;
  m.Use(m.other, m.s1);
  const EventHandle early = m.RecordOn(m.s1);
  m.Use(m.first, m.s1);
  m.WaitEvent(m.s2, early);
  m.HandOut(m.other, m.s2);
  EXPECT_EQ(m.Caught(), Lines{});
  m.HandOut(m.first, m.s2);
  EXPECT_EQ(m.Caught(), Lines{"unordered reuse"});
}

TEST(Oracle, CatchesAFillThatHasNotFinished) {
  Machine m;
  TARN_ASSERT_OK(m.Fill(m.first, 0, kLegacyStream));
  m.HandOut(m.first, m.s1);
  EXPECT_EQ(m.Caught(), Lines{"unordered reuse"});
}

TEST(Oracle, AllowsReuseThatIsOrderedOrFinished) {
  Machine m;
  const auto reuse = [&](StreamHandle from, StreamHandle to, const std::function<void()>& between) {
    m.Use(m.first, from);
    between();
    m.HandOut(m.alias, to);
    m.TakeBack(m.alias.start);
    m.FinishAll();
    return m.Caught();
  };
  const StreamHandle blocking = m.NewStream(StreamKind::kBlocking);
  EXPECT_EQ(reuse(m.s1, m.s1, [] {}), Lines{});
  EXPECT_EQ(reuse(m.s1, m.s2, [&] { m.Finish(m.s1); }), Lines{});
  EXPECT_EQ(reuse(m.s1, m.s2, [&] { m.Order(m.s1, m.s2); }), Lines{});
  EXPECT_EQ(reuse(blocking, kLegacyStream, [] {}), Lines{});
  EXPECT_EQ(reuse(kLegacyStream, kPerThreadStream, [] {}), Lines{});
  const auto through_two_streams = [&] {
    m.Order(m.s1, blocking);
    m.Order(kLegacyStream, m.s2);
  };
  EXPECT_EQ(reuse(m.s1, m.s2, through_two_streams), Lines{});
}

TEST(Oracle, AllowsNeighboursOfBytesInUse) {
  Machine m;
  m.Use({m.first.start + KiB(1), KiB(1)}, m.s1);
  m.HandOut({m.alias.start, KiB(1)}, m.s2);
  m.HandOut({m.first.start + KiB(2), MiB(3)}, m.s2);
  EXPECT_EQ(m.Caught(), Lines{});
}

TEST(Oracle, CatchesLiveBlocksThatShareBytes) {
  Machine m;
  m.HandOut({m.all.start, MiB(6)});  // Holds one page twice.
  m.HandOut({m.first.start, KiB(1)});
  m.HandOut({m.first.start + Bytes(1023), KiB(1)});
  m.HandOut({m.other.start, MiB(2) + Bytes(1)});
  EXPECT_EQ(m.Caught(), Lines(3, "shared bytes"));
  m.TakeBack(m.first.start);
  m.HandOut(m.alias);
  EXPECT_EQ(m.Caught().size(), 3U);
}

TEST(Oracle, CatchesBlocksThatCannotBeReached) {
  Machine m;
  const Range last{m.alias.end(), MiB(2)};
  m.HandOut({m.alias.start, MiB(2) + Bytes(1)}, m.s1);
  m.Use(last, m.s1);
  TARN_ASSERT_OK(m.Map(last, m.page));
  m.HandOut(last);
  m.SetDevice(DeviceId{1});
  m.HandOut(m.other, kLegacyStream);
  EXPECT_EQ(m.Caught(), Lines(4, "inaccessible"));

  TARN_ASSERT_OK(m.GrantAccess(m.other, DeviceId{1}));
  m.HandOut(m.other, kLegacyStream);
  EXPECT_EQ(m.Caught().size(), 4U);
}

TEST(Oracle, CatchesUnmappingUnderWorkOrABlockButNotOfAnIdleAlias) {
  Machine m;
  m.Use(m.first, m.s1);
  m.HandOut({m.other.start + KiB(1), Bytes(1)});
  TARN_ASSERT_OK(m.Unmap(m.alias));
  EXPECT_EQ(m.Caught(), Lines{});
  TARN_ASSERT_OK(m.Unmap(m.first));
  TARN_ASSERT_OK(m.Unmap(m.other));
  EXPECT_EQ(m.Caught(), (Lines{"unmapped under work", "unmapped under a live block"}));
}

TEST(Oracle, CatchesAPlainFreeOnAnUnorderedStream) {
  Machine m;
  Range block{.size = MiB(1)};
  for (const StreamHandle freeing : {m.s1, m.s2}) {
    EXPECT_EQ(m.Caught(), Lines{});
    TARN_ASSERT_OK(m.AllocatePlain(m.context, block.size, block.start));
    m.Use(block, m.s1);
    TARN_ASSERT_OK(m.FreePlainAsync(block.start, freeing));
  }
  EXPECT_EQ(m.Caught(), Lines{"unmapped under work"});
}

TEST(Oracle, CatchesReuseInAGraphThatNoEdgeOrders) {
  Machine m;
  TARN_ASSERT_OK(m.BeginCapture(m.s1));
  m.Order(m.s1, m.s2);
  m.Use({m.first.start, MiB(4)}, m.s1);
  m.HandOut(m.alias, m.s2);
  EXPECT_EQ(m.Caught(), Lines{"unordered in a graph"});
  m.Order(m.s1, m.s2);
  m.HandOut(m.other, m.s2);
  EXPECT_EQ(m.Caught().size(), 1U);
}

TEST(Oracle, CatchesALaunchOnBytesThatWereGivenAwayOrUnmapped) {
  constexpr sim::Family kFamily{1};
  const auto launch_after = [&](const std::function<void(Machine&)>& between) {
    Machine m;
    GraphHandle graph{};
    TARN_EXPECT_OK(m.BeginCapture(m.s1, kFamily));
    m.Use(m.first, m.s1);
    TARN_EXPECT_OK(m.EndCapture(m.s1, graph));
    between(m);
    m.Launch(m.Instantiate(graph), m.s2);
    return m.Caught();
  };
  const auto capture_in = [](sim::Family family) {
    return [=](Machine& m) {
      TARN_EXPECT_OK(m.BeginCapture(m.s1, family));
      m.HandOut(m.first, m.s1);
    };
  };
  const Lines taken{"taken from a graph"};
  EXPECT_EQ(launch_after([](Machine& m) { m.HandOut(m.other); }), Lines{});
  EXPECT_EQ(launch_after([](Machine& m) { m.HandOut(m.alias); }), taken);
  EXPECT_EQ(launch_after([](Machine& m) { TARN_EXPECT_OK(m.Unmap(m.first)); }), taken);
  EXPECT_EQ(launch_after(capture_in(sim::Family::kNone)), taken);
  EXPECT_EQ(launch_after(capture_in(kFamily)), Lines{});
}

TEST(Oracle, CatchesPinnedReuseEvenOnTheSameStream) {
  Machine m;
  Range pinned{.size = MiB(1)};
  TARN_ASSERT_OK(m.AllocateHost(m.context, pinned.size, pinned.start));
  m.Use(pinned, m.s1);
  m.HandOut(pinned, m.s1);
  EXPECT_EQ(m.Caught(), Lines{"unordered reuse"});
}

TEST(Oracle, CatchesHandlesFromBeforeAReset) {
  Machine m;
  const EventHandle event = m.RecordOn(m.s1);
  m.ResetDevice();
  m.NewStream();
  EXPECT_NE(m.SynchronizeStream(m.s1), Code::kOk);
  EXPECT_NE(m.DestroyEvent(event), Code::kOk);
  EXPECT_NE(m.SynchronizeContext(m.context), Code::kOk);
  EXPECT_EQ(m.Caught(), Lines(3, "dead handle"));
}

TEST(Oracle, CatchesDeadHandles) {
  Machine m;
  const EventHandle event = m.RecordOn(m.s1);
  TARN_ASSERT_OK(m.DestroyStream(m.s1));
  EXPECT_EQ(m.RecordEvent(event, m.s1), Code::kInvalidHandle);
  TARN_ASSERT_OK(m.DestroyEvent(event));
  EXPECT_EQ(m.QueryEvent(event), Code::kInvalidHandle);
  TARN_ASSERT_OK(m.ReleasePage(m.page));
  EXPECT_EQ(m.Map({m.alias.end(), MiB(2)}, m.page), Code::kInvalidHandle);
  EXPECT_EQ(m.ReleasePage(m.page), Code::kInvalidHandle);
  EXPECT_EQ(m.SynchronizeContext({}), Code::kInvalidContext);
  EXPECT_EQ(m.Caught(), Lines(5, "dead handle"));
}

TEST(Oracle, CatchesAWaitThatWouldNeverEnd) {
  Machine m({.patience = {}});
  m.Hold(m.s1);
  EXPECT_NE(m.SynchronizeStream(m.s1), Code::kOk);
  EXPECT_EQ(m.Caught(), Lines{"deadlock"});
}

TEST(Oracle, ListsLeaks) {
  Machine m;
  Address plain;
  TARN_ASSERT_OK(m.AllocatePlain(m.context, Bytes(1), plain));
  m.RecordOn(m.s1);
  EXPECT_EQ(m.Leaks(), (Lines{"reservations: 1", "pages: 2", "mappings: 3", "plain allocations: 1",
                              "streams: 2", "events: 1"}));
}

TEST(SimProgress, AtOnceLeavesOnlyHeldWork) {
  Machine m(SimConfig{});
  m.Use(m.first, m.s1);
  EXPECT_EQ(m.Unfinished(), 0U);
  const StreamId held = m.Hold(m.s1);
  m.Use(m.first, m.s1);
  m.Use(m.other, m.s2);
  TARN_ASSERT_OK(m.DestroyStream(m.s1));
  EXPECT_EQ(m.Unfinished(), 2U);
  m.Go(held);
  EXPECT_EQ(m.Unfinished(), 0U);
}

TEST(SimProgress, LaggingWorkFinishesAfterLaterWorkAndDoesNotPileUp) {
  Machine m({.progress = Progress::kLagging, .lag = 3});
  m.Use(m.first, m.s1);
  const EventHandle event = m.RecordOn(m.s1);
  for (int later = 0; later < 1000; ++later) {
    ASSERT_EQ(m.QueryEvent(event), later < 3 ? Code::kNotReady : Code::kOk);
    m.Use(m.other, m.s2);
  }
  EXPECT_EQ(m.Unfinished(), 3U);
}

TEST(SimProgress, ManualWorkFinishesOnlyAsFarAsAsked) {
  Machine m;
  m.Use(m.first, m.s1);
  m.Order(m.s1, m.s2);
  m.Use(m.other, m.s1);
  m.Use(m.first, m.s2);
  m.Use(m.first, m.s2);
  m.Step(m.IdOf(m.s2));  // And the piece that it waits for.
  EXPECT_EQ(m.Unfinished(), 2U);
  TARN_ASSERT_OK(m.SynchronizeStream(m.s2));
  EXPECT_EQ(m.Unfinished(), 1U);
}

TEST(SimProgress, WaitingRunsTheHookAndWhatIsNotHeld) {
  Machine m;
  m.Hold(m.s1);
  m.Use(m.other, m.s2);
  m.Sleep(std::chrono::seconds(5));
  EXPECT_EQ(m.Now(), std::chrono::seconds(5));
  EXPECT_EQ(m.Unfinished(), 1U);

  m.calls().OnWait([&] { m.Go(m.s1); });
  m.Sleep(Duration(1));
  EXPECT_EQ(m.Unfinished(), 0U);
  m.Hold(m.s1);
  TARN_EXPECT_OK(m.SynchronizeContext(m.context));
}

TEST(SimProgress, TimingEventsSeeEachPieceOfWork) {
  Machine m({.work_time = Duration(700)});
  const EventHandle start = m.RecordOn(m.s1, EventKind::kTiming);
  m.Use(m.first, m.s1);
  m.Use({}, m.s1);
  m.Use(m.other, m.s2);
  Duration elapsed{};
  TARN_ASSERT_OK(m.ElapsedTime(start, m.RecordOn(m.s1, EventKind::kTiming), elapsed));
  EXPECT_EQ(elapsed, Duration(1400));
}

TEST(SimMachine, EachDeviceHasItsOwnCapacityLessWhatOthersHold) {
  SimDriver sim({.capacity = MiB(16), .devices = 2, .held_by_others = MiB(6)});
  PageHandle page{};
  EXPECT_EQ(sim.CreatePage(DeviceId{0}, MiB(12), page), Code::kOutOfMemory);
  TARN_EXPECT_OK(sim.CreatePage(DeviceId{0}, MiB(10), page));
  sim.SetHeldByOthers(Bytes(), DeviceId{1});
  TARN_EXPECT_OK(sim.CreatePage(DeviceId{1}, MiB(16), page));
  TARN_EXPECT_OK(sim.ReleasePage(page));
  EXPECT_EQ(sim.Used(DeviceId{0}), MiB(10));
  EXPECT_EQ(sim.Used(DeviceId{1}), Bytes());
  EXPECT_EQ(sim.PeakUsed(DeviceId{1}), MiB(16));
}

TEST(SimMachine, DevicesAreCurrentPerThreadAndIndependent) {
  Machine m;
  m.Hold(kLegacyStream);
  m.SetDevice(DeviceId{1});
  Context context;
  std::thread([&] { TARN_EXPECT_OK(m.CurrentContext(context)); }).join();
  EXPECT_EQ(context.device, DeviceId{0});
  TARN_ASSERT_OK(m.CurrentContext(context));
  EXPECT_EQ(context.device, DeviceId{1});
  TARN_EXPECT_OK(m.SynchronizeContext(context));
  EXPECT_EQ(m.Unfinished(), 1U);
}

TEST(SimMachine, AddressesCanBeRefusedRunOutAndBeReused) {
  SimDriver sim({.largest_reservation = GiB(4), .address_space = GiB(6)});
  Range range{.size = GiB(4)};
  Address start;
  EXPECT_EQ(sim.ReserveAddresses(GiB(5), start), Code::kOutOfMemory);
  TARN_ASSERT_OK(sim.ReserveAddresses(range.size, range.start));
  EXPECT_EQ(sim.ReserveAddresses(GiB(4), start), Code::kOutOfMemory);
  TARN_ASSERT_OK(sim.ReleaseAddresses(range));
  TARN_EXPECT_OK(sim.ReserveAddresses(GiB(4), start));
  EXPECT_EQ(SimDriver({.can_map = false}).ReserveAddresses(MiB(2), start), Code::kNotSupported);
}

TEST(SimMachine, ReleasedAddressesJoinTheirNeighboursAndTheLowestThatFitAreTaken) {
  SimDriver sim({.address_space = GiB(6)});
  const auto reserve = [&](Bytes size) {
    Address start;
    return sim.ReserveAddresses(size, start) == Code::kOk ? start : Address();
  };
  std::array<Address, 6> starts;
  for (Address& start : starts) start = reserve(GiB(1));
  for (const int i : {0, 4, 2}) TARN_ASSERT_OK(sim.ReleaseAddresses({starts.at(i), GiB(1)}));
  EXPECT_EQ(reserve(GiB(2)), Address());
  TARN_ASSERT_OK(sim.ReleaseAddresses({starts[3], GiB(1)}));
  EXPECT_EQ(reserve(GiB(2)), starts[2]);
  EXPECT_EQ(reserve(GiB(1)), starts[0]);
  TARN_ASSERT_OK(sim.ReleaseAddresses({starts[5], GiB(1)}));
  EXPECT_EQ(reserve(GiB(2)), starts[4]);
  EXPECT_EQ(reserve(MiB(2)), Address());
}

TEST(SimCalls, TheNthCallFailsOnceAndChangesNothing) {
  SimDriver sim;
  PageHandle page{};
  Context context;
  sim.calls().FailNth(2, Code::kUnknown, DriverCall::kCreatePage);
  TARN_EXPECT_OK(sim.CreatePage({}, MiB(2), page));
  TARN_EXPECT_OK(sim.CurrentContext(context));
  EXPECT_EQ(sim.CreatePage({}, MiB(2), page), Code::kUnknown);
  EXPECT_EQ(sim.Used(), MiB(2));
  EXPECT_FALSE(sim.calls().CancelFailure());

  sim.calls().FailNth(2, Code::kOutOfMemory);
  TARN_EXPECT_OK(sim.CreatePage({}, MiB(2), page));
  EXPECT_EQ(sim.CurrentContext(context), Code::kOutOfMemory);
  EXPECT_EQ(sim.calls().Count(DriverCall::kCreatePage), 3U);
  EXPECT_EQ(sim.calls().Total(), 5U);
}

TEST(SimCalls, AHookPausesOneThreadWhileOthersCarryOn) {
  Machine m;
  std::promise<void> paused;
  std::promise<void> resume;
  m.calls().Before(DriverCall::kUnmap, [&] {
    paused.set_value();
    resume.get_future().wait();
  });
  std::thread unmapper([&] { TARN_EXPECT_OK(m.Unmap(m.first)); });
  paused.get_future().wait();
  TARN_EXPECT_OK(m.GrantAccess(m.first, {}));
  resume.set_value();
  unmapper.join();
  EXPECT_FALSE(m.IsAccessible(m.first));
}

}  // namespace

void MakeRig(std::unique_ptr<Rig>& rig) { rig = std::make_unique<SimRig>(); }

}  // namespace tarn
