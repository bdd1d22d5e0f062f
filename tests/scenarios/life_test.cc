// Living with other code, with faults, and with a program's own bugs.
#include <chrono>
#include <future>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

void ExpectMentions(std::string_view text, const std::vector<std::string>& words) {
  for (const std::string& word : words)
    EXPECT_PRED_FORMAT2(testing::IsSubstring, word, std::string(text));
}

using Neighbours = Scenario;
TARN_RUN_AT_EACH_PACE(Neighbours);

TEST_P(Neighbours, HeadroomIsLeftForAnotherLibrary) {
  for (const Backing backing : {Backing::kMapped, Backing::kPlain, Backing::kSeparate}) {
    World& w = Start({.capacity = MiB(1024), .held_by_others = MiB(100)},
                     {.headroom = MiB(64), .backing = backing});
    const StreamHandle s = NewStream();
    EXPECT_EQ(Refusal(MiB(862), s), Code::kOutOfMemory);
    w.Cycle(MiB(860), s);
    Address theirs;
    TARN_ASSERT_OK(w.sim().AllocatePlain(w.sim().ContextOf(s), MiB(64), theirs));
    TARN_EXPECT_OK(w.sim().FreePlain(theirs));
  }
}

TEST_P(Neighbours, AThreadBlockedInATrimDoesNotStopTheCache) {
  for (const auto& [backing, call] : {std::pair{Backing::kMapped, DriverCall::kUnmap},
                                      {Backing::kMapped, DriverCall::kReleasePage},
                                      {Backing::kPlain, DriverCall::kFreePlain}}) {
    World& w = Start({}, {.backing = backing});
    const StreamHandle s = NewStream();
    w.Allocate(KiB(1), s);  // Keeps a page that the trim cannot take.
    w.Cycle(MiB(256), NewStream());
    w.CheckEvery(0);
    std::future<void> user;
    w.sim().calls().Before(call, [&] {
      if (user.valid()) return;
      user = std::async(std::launch::async, [&] {
        for (int i = 0; i < 10; ++i) w.Cycle(KiB(1), s);
      });
      // The time-out only turns a hang into a failure.
      EXPECT_EQ(user.wait_for(std::chrono::seconds(5)), std::future_status::ready);
    });
    w.Trim();
    w.sim().calls().Before(call, nullptr);
    ASSERT_TRUE(user.valid());
    user.get();
  }
}

TEST_P(Neighbours, NamedPoolsAreFoundAndTheirNamesAreUnique) {
  World& w = Start();
  Pool* const weights = w.CreatePool({}, {}, "weights");
  EXPECT_EQ(*w.allocator().FindPool("weights"), weights);
  EXPECT_FALSE(w.allocator().FindPool("other").ok());
  EXPECT_FALSE(w.allocator().CreatePool({}, {}, "weights").ok());
  TARN_ASSERT_OK(w.DestroyPool(weights));
  EXPECT_FALSE(w.allocator().FindPool("weights").ok());
  w.CreatePool({}, {}, "weights");
}

TEST_P(Neighbours, OnePoolsIdleMemoryRescuesAnother) {
  for (const Backing idle : {Backing::kMapped, Backing::kPlain}) {
    for (const Backing needy : {Backing::kMapped, Backing::kPlain}) {
      World& w = Start({.capacity = MiB(1024)});
      Pool* const first = w.CreatePool({.backing = idle}, {}, "idle");
      Pool* const second = w.CreatePool({.backing = needy}, {}, "needy");
      w.Cycle(MiB(800), NewStream(), first);
      w.Allocate(MiB(800), NewStream(), second);
      EXPECT_LE(w.Stats(first).reserved, MiB(224));
    }
  }
}

using Handler = Scenario;
TARN_RUN_AT_EACH_PACE(Handler);

TEST_P(Handler, MayFreeAndReadStatistics) {
  for (const bool in_order : {true, false}) {
    World& w = Start({.capacity = MiB(1024)});
    const StreamHandle s = NewStream();
    const Range a = w.Allocate(MiB(800), s);
    w.Use(a, s);
    w.CheckEvery(0);
    int calls = 0;
    w.allocator().SetOutOfMemoryHandler([&](Bytes size, DeviceId device, int attempt) {
      EXPECT_EQ(size, MiB(800));
      EXPECT_EQ(device, DeviceId{0});
      EXPECT_EQ(attempt, ++calls);
      EXPECT_EQ(w.Stats().calls.live, MiB(800));
      if (attempt == 2) w.Free(a, in_order ? MaybeStream(s) : kHost);
      return attempt <= 2;
    });
    w.Allocate(MiB(800), s);
    EXPECT_EQ(calls, 2);
  }
}

TEST_P(Handler, IsTheLastResortMayDeclineAndIsNotReentered) {
  World& w = Start({.capacity = MiB(1024)});
  w.CheckEvery(0);
  int calls = 0;
  w.allocator().SetOutOfMemoryHandler([&](Bytes size, DeviceId /*device*/, int /*attempt*/) {
    ++calls;
    EXPECT_EQ(Refusal(size, kHost), Code::kOutOfMemory);
    return false;
  });
  w.Cycle(MiB(800), NewStream());
  w.Allocate(MiB(800), NewStream());
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(Refusal(MiB(800), kHost), Code::kOutOfMemory);
  EXPECT_EQ(calls, 1);
  w.allocator().SetOutOfMemoryHandler(nullptr);
  EXPECT_EQ(Refusal(MiB(800), kHost), Code::kOutOfMemory);
  EXPECT_EQ(calls, 1);
}

using Faults = Scenario;
TARN_RUN_AT_EACH_PACE(Faults);

// A faulted context cannot give everything back, so this has no World to insist on that.
TEST_P(Faults, AStickyErrorIsReportedAsItselfAndNothingWaitsForEver) {
  for (const Backing backing : {Backing::kMapped, Backing::kPlain, Backing::kSeparate}) {
    SimDriver sim({.capacity = MiB(256), .progress = GetParam().progress, .lag = 3});
    Allocator allocator(sim, {.backing = backing});
    StreamHandle s{};
    TARN_ASSERT_OK(sim.CreateStream(GetParam().streams, 0, s));
    const Address first = *allocator.AllocateAsync(MiB(64), s);
    const Address second = *allocator.Allocate(MiB(64));
    const Address pending = *allocator.Allocate(MiB(64));
    sim.Hold(s);
    TARN_EXPECT_OK(allocator.RecordStream(pending, s));
    TARN_EXPECT_OK(allocator.FreeAsync(pending, kPerThreadStream));
    sim.Fault();

    for (const Code code : {allocator.FreeAsync(first, s).code(), allocator.Free(second).code(),
                            allocator.TrimTo({}).code()}) {
      EXPECT_TRUE(code == Code::kOk || code == Code::kIllegalAddress) << static_cast<int>(code);
    }
    TARN_EXPECT_OK(allocator.Stats());
    EXPECT_EQ(allocator.AllocateAsync(MiB(250), s).status().code(), Code::kIllegalAddress);
    const Code code = allocator.Allocate(MiB(250)).status().code();
    EXPECT_TRUE(code == Code::kOk || code == Code::kIllegalAddress) << static_cast<int>(code);
    EXPECT_LT(sim.Now(), std::chrono::seconds(1)) << "A call waited for its time-out";
    allocator.CheckInvariants();
    EXPECT_EQ(sim.Violations(), std::vector<std::string>());
  }
}

TEST_P(Faults, ABlockFromBeforeAResetIsNoLongerValid) {
  World& w = Start();
  const Range lost = w.Allocate(MiB(8), kHost);
  w.ResetDevice();
  EXPECT_EQ(w.allocator().Free(lost.start).code(), Code::kInvalidValue);
  EXPECT_EQ(w.Stats().calls.live, Bytes());
}

TEST_P(Faults, ADestroyedContextsHandlesAreNotUsedAgain) {
  World& w = Start({.capacity = MiB(256)});
  const Context second = w.sim().CreateContext({});
  w.Cycle(MiB(8), kLegacyStream);
  w.sim().SetContext(second);
  const Range block = w.Allocate(MiB(200), kLegacyStream);
  w.Record(block, kPerThreadStream);
  w.Free(block, kLegacyStream);
  w.sim().DestroyContext(second);
  w.Cycle(MiB(256), kLegacyStream);
}

using Scopes = Scenario;
TARN_RUN_AT_EACH_PACE(Scopes);

TEST_P(Scopes, EachScopeAndEachStreamHasItsOwnPeak) {
  World& w = Start();
  Profiler& profiler = w.allocator().profiler();
  const StreamHandle s1 = NewStream();
  const StreamHandle s2 = NewStream();
  const ScopeId x = profiler.OpenScope("X");
  w.Cycle(MiB(100), s1);
  const ScopeId y = profiler.OpenScope("Y");
  w.Allocate(MiB(30), s2);
  EXPECT_EQ(profiler.ReadScope(x)->peak_live, MiB(100));
  EXPECT_EQ(profiler.ReadScope(y)->peak_live, MiB(30));
  EXPECT_EQ(w.CountersOf(w.sim().IdOf(s1)).peak_live, MiB(100));
  EXPECT_EQ(w.CountersOf(w.sim().IdOf(s2)).peak_live, MiB(30));
  TARN_EXPECT_OK(profiler.CloseScope(y));
  TARN_EXPECT_OK(profiler.CloseScope(x));
}

class Debug : public Scenario {
 protected:
  static Range Tagged(World& w, const char* tag, Bytes size, MaybeStream stream,
                      Pool* pool = nullptr) {
    const ScopeId scope = w.allocator().profiler().OpenScope(tag);
    const Range block = w.Allocate(size, stream, pool);
    TARN_EXPECT_OK(w.allocator().profiler().CloseScope(scope));
    return block;
  }
};
TARN_RUN_AT_EACH_PACE(Debug);

TEST_P(Debug, AStrayByteOnEitherSideIsReportedOnceWithTheTag) {
  enum Fate : uint8_t { kLives, kFreedInOrder, kFreed };
  for (const Fate fate : {kLives, kFreedInOrder, kFreed}) {
    for (const bool over : {true, false}) {
      World& w = Start({}, {.debug = DebugMode::kOn});
      const StreamHandle s = NewStream();
      const Range block = Tagged(w, "logits", Bytes(1000), s);
      w.sim().Store(block, 1, s);
      TARN_EXPECT_OK(w.allocator().CheckGuards());
      w.sim().Store({over ? block.end() : block.start - Bytes(1), Bytes(1)}, 1, s);
      if (fate != kLives) w.Free(block, fate == kFreed ? kHost : MaybeStream(s));
      const Status status = w.allocator().CheckGuards();
      EXPECT_EQ(status.code(), Code::kIllegalAddress);
      ExpectMentions(status.message(),
                     {over ? "overrun: byte 1000" : "underrun: byte -1", "logits"});
      TARN_EXPECT_OK(w.allocator().CheckGuards());
    }
  }
}

TEST_P(Debug, AnUndeclaredReaderSeesPoisonAndADeclaredOneDoesNot) {
  for (const bool declared : {false, true}) {
    World& w = Start({}, {.debug = DebugMode::kOn});
    const StreamHandle s = NewStream();
    const StreamHandle reader = NewStream();
    const Range block = w.Allocate(Bytes(1000), s);
    w.sim().Store(block, 1, s);
    w.Synchronize(s);
    w.Hold(reader);
    const auto seen = w.sim().Load(block, reader);
    if (declared) w.Record(block, reader);
    w.Free(block, s);
    w.Synchronize(s);
    w.Go(reader);
    w.Synchronize(reader);
    EXPECT_EQ(*seen, std::vector<uint8_t>(1000, declared ? 1 : 0xFF));
  }
}

TEST_P(Debug, LeaksAreListedByTagForDebugPoolsOnly) {
  World& w = Start();
  Pool* const pool = w.CreatePool({.debug = DebugMode::kOn});
  Tagged(w, "unwatched", MiB(1), kHost);
  w.Free(Tagged(w, "returned", MiB(1), kHost, pool), kHost);
  EXPECT_EQ(w.allocator().LeakReport(), "");
  Tagged(w, "weights", MiB(3), kHost, pool);
  Tagged(w, "cache", MiB(5), kHost, pool);
  const std::string report = w.allocator().LeakReport();
  ExpectMentions(report, {"weights", "cache"});
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "returned", report);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "unwatched", report);
}

}  // namespace
}  // namespace tarn::test_support
