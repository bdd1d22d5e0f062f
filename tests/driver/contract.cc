#include "tests/driver/contract.h"

#include <chrono>
#include <set>
#include <thread>
#include <utility>

namespace tarn {

using std::chrono::milliseconds;

void DriverContract::SetUp() {
  MakeRig(rig_);
  if (rig_ == nullptr) return;
  TARN_ASSERT_OK(driver().CurrentContext(context_));
  TARN_ASSERT_OK(driver().GetDeviceInfo(kDevice, info_));
}

void DriverContract::TearDown() {
  if (rig_ == nullptr) return;
  Context current;
  TARN_EXPECT_OK(driver().CurrentContext(current));
  EXPECT_TRUE(current == context_) << "A call changed the current context";
  rig().Go();
  TARN_EXPECT_OK(driver().SynchronizeContext(context_));
  for (; !undo_.empty(); undo_.pop_back()) TARN_EXPECT_OK(undo_.back()());
  EXPECT_EQ(rig().Problems(), "");
}

StreamHandle DriverContract::NewStream(StreamKind kind) {
  StreamHandle stream{};
  TARN_EXPECT_OK(driver().CreateStream(kind, 0, stream));
  undo_.emplace_back([=, this] { return driver().DestroyStream(stream); });
  return stream;
}

EventHandle DriverContract::NewEvent(EventKind kind) {
  EventHandle event{};
  TARN_EXPECT_OK(driver().CreateEvent(context_, kind, event));
  undo_.emplace_back([=, this] { return driver().DestroyEvent(event); });
  return event;
}

EventHandle DriverContract::RecordOn(StreamHandle stream, EventKind kind) {
  const EventHandle event = NewEvent(kind);
  TARN_EXPECT_OK(driver().RecordEvent(event, stream));
  return event;
}

Range DriverContract::Reserve(Bytes size) {
  Range range{.size = size};
  TARN_EXPECT_OK(driver().ReserveAddresses(size, range.start));
  undo_.emplace_back([=, this] { return driver().ReleaseAddresses(range); });
  return range;
}

PageHandle DriverContract::NewPage(Bytes size) {
  PageHandle page{};
  TARN_EXPECT_OK(driver().CreatePage(kDevice, size, page));
  undo_.emplace_back([=, this] { return driver().ReleasePage(page); });
  return page;
}

void DriverContract::MapForUse(Range range, PageHandle page) {
  TARN_EXPECT_OK(driver().Map(range, page));
  TARN_EXPECT_OK(driver().GrantAccess(range, kDevice));
  undo_.emplace_back([=, this] { return driver().Unmap(range); });
}

Range DriverContract::NewMemory(int pages) {
  const Range range = Reserve(unit() * pages);
  for (int i = 0; i < pages; ++i) MapForUse({range.start + unit() * i, unit()}, NewPage(unit()));
  return range;
}

StreamId DriverContract::IdOf(StreamHandle stream) {
  StreamState state;
  TARN_EXPECT_OK(driver().Identify(stream, state));
  EXPECT_FALSE(state.capturing);
  EXPECT_NE(state.id, kNoStream);
  return state.id;
}

Code DriverContract::Settled(EventHandle event) {
  driver().Sleep(milliseconds(10));
  return driver().QueryEvent(event);
}

namespace {

// Devices and contexts.

TEST_F(DriverContract, DescribesTheDevice) {
  EXPECT_TRUE(info().can_map);
  EXPECT_EQ(unit(), MiB(2));
  Bytes free;
  TARN_ASSERT_OK(driver().FreeMemory(context(), free));
  EXPECT_GT(free, Bytes());
  EXPECT_LE(free, info().capacity);
}

TEST_F(DriverContract, RefusesADeviceThatDoesNotExist) {
  Context none;
  DeviceInfo no_info;
  for (const DeviceId device : {DeviceId{-1}, DeviceId{1000}}) {
    EXPECT_EQ(driver().PrimaryContext(device, none), Code::kInvalidDevice);
    EXPECT_EQ(driver().GetDeviceInfo(device, no_info), Code::kInvalidDevice);
  }
  EXPECT_TRUE(none == Context());
}

TEST_F(DriverContract, AThreadWithoutAContextGetsDeviceZerosPrimaryOne) {
  Context primary;
  TARN_ASSERT_OK(driver().PrimaryContext(kDevice, primary));
  EXPECT_TRUE(primary == context());
  EXPECT_EQ(primary.device, kDevice);

  OnNewThread([&] {
    Context current;
    TARN_EXPECT_OK(driver().CurrentContext(current));
    EXPECT_TRUE(current == primary);
  });
  const StreamId legacy = IdOf(kLegacyStream);
  OnNewThread([&] { EXPECT_EQ(IdOf(kLegacyStream), legacy); });
}

TEST_F(DriverContract, DescribesErrorsInWords) {
  EXPECT_EQ(driver().Describe(Code::kOutOfMemory), "out of memory");
  EXPECT_NE(driver().Describe(Code{12345}).find("12345"), std::string::npos);
  const Status status = driver().Check(Code::kOutOfMemory, "creating a page");
  EXPECT_EQ(status.code(), Code::kOutOfMemory);
  EXPECT_EQ(status.message(), "creating a page: out of memory");
}

TEST_F(DriverContract, SleepingAdvancesTheClock) {
  const Duration before = driver().Now();
  driver().Sleep(milliseconds(1));
  EXPECT_GE(driver().Now() - before, milliseconds(1));
}

// Streams.

TEST_F(DriverContract, EachStreamHasItsOwnLastingId) {
  const StreamHandle first = NewStream();
  std::set<StreamId> ids = {IdOf(kLegacyStream), IdOf(kPerThreadStream), IdOf(first),
                            IdOf(NewStream(StreamKind::kBlocking))};
  EXPECT_EQ(ids.size(), 4U);
  EXPECT_EQ(IdOf(first), IdOf(first));
  EXPECT_EQ(IdOf(kPerThreadStream), IdOf(kPerThreadStream));
  EXPECT_EQ(IdOf(StreamHandle{0}), IdOf(kLegacyStream));

  for (int thread = 0; thread < 3; ++thread) {
    OnNewThread([&] { EXPECT_TRUE(ids.insert(IdOf(kPerThreadStream)).second); });
  }
}

TEST_F(DriverContract, HandlesAreReissuedAndIdsAreNot) {
  constexpr size_t kRounds = 16;
  std::set<StreamHandle> handles;
  std::set<StreamId> ids;
  for (size_t round = 0; round < kRounds; ++round) {
    StreamHandle stream{};
    TARN_ASSERT_OK(driver().CreateStream(StreamKind::kNonBlocking, 0, stream));
    handles.insert(stream);
    ids.insert(IdOf(stream));
    if (round == 0) rig().Hold(stream);  // Destroying a busy stream does not wait.
    TARN_ASSERT_OK(driver().DestroyStream(stream));
  }
  EXPECT_LT(handles.size(), kRounds);
  EXPECT_EQ(ids.size(), kRounds);
}

TEST_F(DriverContract, TheDefaultStreamsCannotBeDestroyed) {
  for (const StreamHandle stream : {StreamHandle{0}, kLegacyStream, kPerThreadStream}) {
    EXPECT_EQ(driver().DestroyStream(stream), Code::kInvalidHandle);
  }
}

TEST_F(DriverContract, TwoContextsOnOneDeviceShareNoStreamOrEvent) {
  const StreamId legacy = IdOf(kLegacyStream);
  const StreamId per_thread = IdOf(kPerThreadStream);
  const StreamHandle stream = NewStream();
  const Range memory = NewMemory(1);

  rig().InSecondContext([&] {
    Context second;
    TARN_ASSERT_OK(driver().CurrentContext(second));
    EXPECT_NE(second.id, context().id);
    EXPECT_EQ(second.device, kDevice);
    EXPECT_NE(IdOf(kLegacyStream), legacy) << "A stream's id alone does not identify it";
    EXPECT_NE(IdOf(kPerThreadStream), per_thread) << "A stream's id alone does not identify it";

    Context owner;
    TARN_EXPECT_OK(driver().StreamContext(kLegacyStream, owner));
    EXPECT_TRUE(owner == second);
    TARN_EXPECT_OK(driver().StreamContext(stream, owner));
    EXPECT_TRUE(owner == context());

    // The first context's objects work while the second is current, and leave it current.
    const EventHandle event = NewEvent();
    EXPECT_EQ(driver().RecordEvent(event, kLegacyStream), Code::kInvalidHandle);
    TARN_EXPECT_OK(driver().Fill(memory, 7, stream));
    TARN_EXPECT_OK(driver().RecordEvent(event, stream));
    TARN_EXPECT_OK(driver().RecordContextEvent(context(), event));
    TARN_EXPECT_OK(driver().SynchronizeContext(context()));
    TARN_EXPECT_OK(driver().QueryEvent(event));
    Bytes free;
    TARN_EXPECT_OK(driver().FreeMemory(context(), free));
    TARN_EXPECT_OK(driver().PrimaryContext(kDevice, owner));
    TARN_EXPECT_OK(driver().CurrentContext(owner));
    EXPECT_TRUE(owner == second);
  });
  EXPECT_TRUE(rig().WasFilled(memory, 7));
}

TEST_F(DriverContract, FillIsQueuedAndCrossesPages) {
  const StreamHandle stream = NewStream();
  const Range across{NewMemory(3).start + Bytes(257), unit() * 2 + Bytes(3)};
  rig().Hold(stream);
  TARN_ASSERT_OK(driver().Fill(across, 0xa5, stream));
  const EventHandle filled = RecordOn(stream);
  EXPECT_EQ(Settled(filled), Code::kNotReady);
  rig().Go();
  TARN_ASSERT_OK(driver().SynchronizeStream(stream));
  TARN_EXPECT_OK(driver().QueryEvent(filled));
  EXPECT_TRUE(rig().WasFilled(across, 0xa5));
}

TEST_F(DriverContract, TheLegacyStreamAndBlockingStreamsWaitForEachOther) {
  const StreamHandle blocking = NewStream(StreamKind::kBlocking);
  for (const auto& [held, waiter] : {std::pair{blocking, kLegacyStream},
                                     {kLegacyStream, blocking},
                                     {kPerThreadStream, kLegacyStream},
                                     {kLegacyStream, kPerThreadStream}}) {
    SCOPED_TRACE(testing::Message() << "stream " << static_cast<uintptr_t>(waiter)
                                    << " behind stream " << static_cast<uintptr_t>(held));
    IdOf(waiter);  // A per-thread stream is created at its first use.
    rig().Hold(held);
    const EventHandle event = RecordOn(waiter);
    EXPECT_EQ(Settled(event), Code::kNotReady);
    rig().Go();
    // A wait for an otherwise idle stream can return before that event is complete.
    TARN_EXPECT_OK(driver().SynchronizeContext(context()));
    TARN_EXPECT_OK(driver().QueryEvent(event));
  }
}

TEST_F(DriverContract, OtherStreamsDoNotWaitForEachOther) {
  const StreamHandle blocking = NewStream(StreamKind::kBlocking);
  const StreamHandle non_blocking = NewStream();
  const Range memory = NewMemory(1);
  for (const auto& [held, other] : {std::pair{non_blocking, kLegacyStream},
                                    {kLegacyStream, non_blocking},
                                    {blocking, kPerThreadStream}}) {
    SCOPED_TRACE(testing::Message() << "stream " << static_cast<uintptr_t>(other)
                                    << " beside stream " << static_cast<uintptr_t>(held));
    IdOf(other);
    rig().Hold(held);
    const EventHandle stalled = RecordOn(held);
    rig().Use(memory, other);
    TARN_EXPECT_OK(driver().SynchronizeStream(other));
    EXPECT_EQ(driver().QueryEvent(stalled), Code::kNotReady);
    rig().Go();
    TARN_EXPECT_OK(driver().SynchronizeContext(context()));
  }
}

// Events.

TEST_F(DriverContract, AnEventThatWasNeverRecordedIsComplete) {
  TARN_EXPECT_OK(driver().QueryEvent(NewEvent()));
}

TEST_F(DriverContract, AnEventCoversOnlyEarlierWork) {
  const StreamHandle stream = NewStream();
  const EventHandle before = RecordOn(stream);
  TARN_ASSERT_OK(driver().SynchronizeStream(stream));
  rig().Hold(stream);
  const EventHandle after = RecordOn(stream);
  EXPECT_EQ(Settled(after), Code::kNotReady);
  TARN_EXPECT_OK(driver().QueryEvent(before));
}

TEST_F(DriverContract, OnlyTheLatestRecordCountsButEarlierWaitsRemain) {
  const StreamHandle held = NewStream();
  const StreamHandle waiter = NewStream();
  const StreamHandle idle = NewStream();
  rig().Hold(held);
  const EventHandle event = RecordOn(held);
  rig().WaitEvent(waiter, event);

  TARN_ASSERT_OK(driver().RecordEvent(event, idle));
  TARN_ASSERT_OK(driver().SynchronizeStream(idle));
  TARN_EXPECT_OK(driver().QueryEvent(event));
  EXPECT_EQ(Settled(RecordOn(waiter)), Code::kNotReady);

  TARN_ASSERT_OK(driver().RecordEvent(event, held));
  EXPECT_EQ(Settled(event), Code::kNotReady);
}

TEST_F(DriverContract, EventsOutliveTheirStreamAndCanBeDestroyedWhilePending) {
  StreamHandle stream{};
  EventHandle dropped{};
  TARN_ASSERT_OK(driver().CreateStream(StreamKind::kNonBlocking, 0, stream));
  TARN_ASSERT_OK(driver().CreateEvent(context(), EventKind::kFence, dropped));
  rig().Hold(stream);
  const EventHandle kept = RecordOn(stream);
  TARN_EXPECT_OK(driver().RecordEvent(dropped, stream));
  TARN_EXPECT_OK(driver().DestroyEvent(dropped));
  TARN_EXPECT_OK(driver().DestroyStream(stream));

  EXPECT_EQ(Settled(kept), Code::kNotReady);
  rig().Go();
  TARN_ASSERT_OK(driver().SynchronizeContext(context()));
  TARN_EXPECT_OK(driver().QueryEvent(kept));
}

TEST_F(DriverContract, ElapsedTimeNeedsTwoCompletedTimingEvents) {
  const StreamHandle stream = NewStream();
  const EventHandle start = RecordOn(stream, EventKind::kTiming);
  rig().Hold(stream);
  const EventHandle end = RecordOn(stream, EventKind::kTiming);
  const EventHandle fence = RecordOn(stream);
  Duration elapsed{};
  EXPECT_EQ(Settled(end), Code::kNotReady);
  EXPECT_EQ(driver().ElapsedTime(start, end, elapsed), Code::kNotReady);

  rig().Go();
  TARN_ASSERT_OK(driver().SynchronizeStream(stream));
  EXPECT_EQ(driver().ElapsedTime(start, fence, elapsed), Code::kInvalidHandle);
  EXPECT_EQ(driver().ElapsedTime(start, NewEvent(EventKind::kTiming), elapsed),
            Code::kInvalidHandle);
  EXPECT_EQ(elapsed, Duration());
  TARN_EXPECT_OK(driver().ElapsedTime(start, end, elapsed));
  EXPECT_GT(elapsed, Duration());
}

TEST_F(DriverContract, AContextEventCoversEveryStreamEvenADestroyedOne) {
  const EventHandle event = NewEvent();
  const std::pair<const char*, std::function<void()>> stalls[] = {
      {"a non-blocking stream", [&] { rig().Hold(NewStream()); }},
      {"the legacy stream", [&] { rig().Hold(kLegacyStream); }},
      {"a destroyed stream",
       [&] {
         StreamHandle stream{};
         TARN_ASSERT_OK(driver().CreateStream(StreamKind::kNonBlocking, 0, stream));
         rig().Hold(stream);
         TARN_ASSERT_OK(driver().DestroyStream(stream));
       }},
      {"an exited thread's stream", [&] { OnNewThread([&] { rig().Hold(kPerThreadStream); }); }},
  };
  for (const auto& [name, stall] : stalls) {
    SCOPED_TRACE(name);
    stall();
    TARN_ASSERT_OK(driver().RecordContextEvent(context(), event));
    EXPECT_EQ(Settled(event), Code::kNotReady);
    rig().Go();
    TARN_ASSERT_OK(driver().SynchronizeContext(context()));
    TARN_EXPECT_OK(driver().QueryEvent(event));
  }
}

TEST_F(DriverContract, AContextEventDoesNotStallStreams) {
  const StreamHandle other = NewStream();
  const Range memory = NewMemory(1);
  const EventHandle event = NewEvent();
  rig().Hold(NewStream());
  TARN_ASSERT_OK(driver().RecordContextEvent(context(), event));
  for (const StreamHandle stream : {other, kLegacyStream}) {
    rig().Use(memory, stream);
    TARN_EXPECT_OK(driver().SynchronizeStream(stream));
  }
  EXPECT_EQ(driver().QueryEvent(event), Code::kNotReady);
}

}  // namespace
}  // namespace tarn
