// Scopes, call stacks, the history, the file and the out-of-memory report, on the simulated device.
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "allocator/driver/sim/sim_driver.h"
#include "allocator/pool/allocator.h"
#include "allocator/profile/advice.h"
#include "allocator/profile/catalog.h"
#include "allocator/profile/histogram.h"
#include "allocator/profile/identity.h"
#include "allocator/profile/profile_file.h"
#include "tests/profile/recorded.h"

namespace tarn::profile {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Program {
  explicit Program(const std::string& text = "") : allocator(sim, Parse(text)) {}

  static Options Parse(const std::string& text) {
    Result<Options> options = ParseOptions(text);
    EXPECT_TRUE(options.ok()) << options.status().message();
    return *options;
  }
  StreamHandle NewStream() {
    StreamHandle created{};
    EXPECT_EQ(sim.CreateStream(StreamKind::kNonBlocking, 0, created), Code::kOk);
    return created;
  }
  Address Allocate(uint64_t size) { return *allocator.AllocateAsync(Bytes(size), stream); }
  void Free(Address block) { EXPECT_TRUE(allocator.FreeAsync(block, stream).ok()); }
  uint64_t Peak(ScopeId scope) { return profiler.ReadScope(scope)->peak_live.count(); }
  uint64_t Live(ScopeId scope) { return profiler.ReadScope(scope)->live.count(); }

  SimDriver sim{{.capacity = GiB(1)}};
  Allocator allocator;
  Profiler& profiler = allocator.profiler();
  StreamHandle stream = NewStream();
};

// As the pool reports a block, without the simulated device's cost.
void ReportPair(Observer& observer, uint64_t number) {
  const BlockInfo block{.start = Address(256 * (number + 1)), .size = Bytes(number)};
  observer.OnAllocate(observer.StartAllocate(), block);
  observer.OnFree(observer.StartFree(), block, kNoStream);
}

TEST(Scopes, NestedScopesHaveIndependentPeaks) {
  Program p;
  EXPECT_FALSE(p.profiler.watching());
  const Address before = p.Allocate(1000);
  const ScopeId x = p.profiler.OpenScope("x");
  p.Free(p.Allocate(100));
  const Address outer = p.Allocate(7);
  const ScopeId y = p.profiler.OpenScope("y");
  const Address inner = p.Allocate(30);
  p.Free(before);
  p.Free(outer);
  EXPECT_EQ(p.Peak(x), 100);
  EXPECT_EQ(p.Peak(y), 30);
  EXPECT_EQ(p.Live(y), 30);

  EXPECT_TRUE(p.profiler.CloseScope(y).ok());
  const ScopeId again = p.profiler.OpenScope("y");
  p.Allocate(5);
  std::thread([&] { p.Free(inner); }).join();
  EXPECT_EQ(p.Live(x), 5);
  EXPECT_EQ(p.Live(again), 5);
  EXPECT_EQ(p.profiler.CloseScope(y).code(), Code::kInvalidHandle);
  EXPECT_FALSE(p.profiler.ReadScope(ScopeId()).ok());
  EXPECT_TRUE(p.profiler.CloseScope(x).ok());
  EXPECT_TRUE(p.profiler.CloseScope(again).ok());
  EXPECT_FALSE(p.profiler.watching());
}

TEST(Scopes, BlocksThatADeviceResetTakesCountAsFreed) {
  Program p;
  const ScopeId scope = p.profiler.OpenScope("x");
  p.Allocate(100);
  p.sim.ResetDevice();
  p.stream = p.NewStream();
  p.Allocate(7);
  EXPECT_EQ(p.Live(scope), 7);
}

TEST(Scopes, AScopeCountsOnlyItsThreadEvenAfterThatEnds) {
  Program p;
  ScopeId scope{};
  std::thread([&] {
    scope = p.profiler.OpenScope("worker");
    p.Allocate(10);
  }).join();
  std::thread([&] { p.Allocate(200); }).join();
  p.Allocate(3000);
  EXPECT_EQ(p.Peak(scope), 10);
}

TEST(Profile, HoldsPausesAndResumes) {
  const std::string path = TemporaryProfile("pauses");
  Program p("profile=" + path);
  p.Allocate(1024);
  const uint64_t reserved = p.allocator.Stats()->reserved.count();
  ASSERT_TRUE(p.allocator.Pause(nullptr, PauseMode::kKeep).ok());
  ASSERT_TRUE(p.allocator.Resume(nullptr).ok());
  p.profiler.Finish();

  const Recorded file(path);
  std::vector<uint64_t> levels;
  for (const PoolEventRecord& event : file.All<PoolEventRecord>()) levels.push_back(event.reserved);
  EXPECT_THAT(levels, ElementsAre(reserved, 0, reserved));
  const std::vector<PauseRecord> pauses = file.All<PauseRecord>();
  ASSERT_EQ(pauses.size(), 2);
  for (const uint32_t is_resume : {0, 1}) {
    EXPECT_EQ(pauses[is_resume].is_resume, is_resume);
    EXPECT_EQ(pauses[is_resume].size, reserved);
    EXPECT_EQ(pauses[is_resume].copied, 1024);
    EXPECT_EQ(pauses[is_resume].host_buffers, MiB(2).count());
  }
}

TEST(Profile, HoldsTheProcessItsPoolsAndItsBlocks) {
  const std::string path = TemporaryProfile("blocks");
  Program p("profile=" + path);
  ASSERT_TRUE(p.allocator.NameStream(p.stream, "main").ok());
  const ScopeId outer = p.profiler.OpenScope("model");
  const ScopeId inner = p.profiler.OpenScope("weights");
  const Address block = p.Allocate(1000);
  ASSERT_TRUE(p.profiler.CloseScope(inner).ok() && p.profiler.CloseScope(outer).ok());
  p.profiler.Step();
  p.Free(block);
  p.profiler.Finish();

  const Recorded file(path);
  const ProcessRecord process = file.All<ProcessRecord>().at(0);
  const AllocateRecord allocated = file.All<AllocateRecord>().at(0);
  const FreeRecord freed = file.All<FreeRecord>().at(0);
  const StepRecord step = file.All<StepRecord>().at(0);
  EXPECT_EQ(process.pid, getpid());
  EXPECT_EQ(file.All<DeviceRecord>().at(0).capacity, GiB(1).count());
  EXPECT_EQ(file.Text(file.All<StreamRecord>().at(0).name), "main");
  EXPECT_EQ(file.All<PoolRecord>().at(0).pool, allocated.pool);
  EXPECT_EQ(file.All<PoolEventRecord>().back().reserved, p.allocator.Stats()->reserved.count());
  EXPECT_EQ(file.All<ScopeRecord>().at(1).peak, 1000);
  EXPECT_EQ(allocated.address, block.value());
  EXPECT_EQ(allocated.stream, static_cast<uint64_t>(p.sim.IdOf(p.stream)));
  EXPECT_NE(allocated.host_ns, kNotTimed);
  EXPECT_EQ(freed.size, 1000);
  EXPECT_EQ(file.Text(freed.tag), "model/weights");
  EXPECT_TRUE(std::ranges::is_sorted(std::vector{process.time, allocated.time, step.time,
                                                 freed.time, file.All<EndRecord>().at(0).time}));
}

TEST(Profile, LosesNothingWhenThreadsOutrunTheWriter) {
  constexpr uint64_t kPairs = 3000;
  const std::string path = TemporaryProfile("threads");
  Program p("history=4KiB,timing=off,profile=" + path);
  std::vector<std::thread> threads(3);
  for (uint64_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::thread([&, t] {
      for (uint64_t i = 0; i < kPairs; ++i) ReportPair(p.profiler, t * kPairs + i);
    });
  }
  for (std::thread& thread : threads) thread.join();
  p.profiler.Finish();

  const Recorded file(path);
  std::set<uint64_t> numbers;
  for (const FreeRecord& record : file.All<FreeRecord>()) numbers.insert(record.size);
  EXPECT_EQ(numbers.size(), 3 * kPairs);
  EXPECT_EQ(file.All<AllocateRecord>().size(), 3 * kPairs);
  EXPECT_EQ(file.All<AllocateRecord>().at(0).host_ns, kNotTimed);
  EXPECT_TRUE(file.All<DroppedRecord>().empty());
}

TEST(Profile, AKilledProcessLeavesItsEvents) {
  const std::string path = TemporaryProfile("killed");
  const pid_t child = fork();
  if (child == 0) {
    Program p("profile=" + path);
    p.Allocate(123);
    for (int i = 0; i < 1000 && Recorded(path).All<AllocateRecord>().empty(); ++i) usleep(10'000);
    raise(SIGKILL);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  const Recorded file(path);
  EXPECT_EQ(file.All<AllocateRecord>().at(0).size, 123);
  EXPECT_TRUE(file.All<EndRecord>().empty());
}

TEST(Profile, EachWriterGetsAFileOfItsOwn) {
  const Identity ranked{.pid = 7, .rank = 3, .host = "node"};
  EXPECT_EQ(ranked.FileName("a.b/run.tarn"), "a.b/run.rank3.tarn");
  EXPECT_EQ(ranked.FileName("a.b/%h"), "a.b/node.rank3");
  EXPECT_EQ(ranked.FileName("%r-%p-100%"), "3-7-100%");
  EXPECT_EQ(Identity().FileName("run.tarn"), "run.tarn");

  const std::string path = TemporaryProfile("shared");
  Program first("profile=" + path);
  Program("profile=" + path).Allocate(1);
  EXPECT_TRUE(Recorded(path).All<AllocateRecord>().empty());
  EXPECT_EQ(Recorded(WithInfix(path, std::to_string(getpid()))).All<AllocateRecord>().size(), 1);
}

TEST(Profile, UnderSlurmOnlyWhatSrunStartsIsARank) {
  setenv("SLURM_PROCID", "0", 1);
  setenv("SLURM_NTASKS", "8", 1);
  EXPECT_EQ(Identity::OfThisProcess().FileName("run.tarn"), "run.tarn");
  setenv("SLURM_STEP_NUM_TASKS", "8", 1);
  EXPECT_EQ(Identity::OfThisProcess().FileName("run.tarn"), "run.rank0.tarn");
  for (const char* name : {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_NUM_TASKS"}) unsetenv(name);
}

TEST(Profile, AFileThatCannotBeWrittenDoesNotStopTheProgram) {
  for (const std::string path : {"/dev/full", "/no/such/folder/run.tarn"}) {
    testing::internal::CaptureStderr();
    EXPECT_TRUE(Program("profile=" + path).Allocate(1));
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                HasSubstr("tarn: cannot write the profile " + path));
  }
}

TEST(Profile, ADeviceIsSharedAndNotRenamed) {
  const auto first = ProfileFile::Create("/dev/full", Identity::OfThisProcess());
  const auto second = ProfileFile::Create("/dev/full", Identity::OfThisProcess());
  ASSERT_TRUE(first.ok() && second.ok());
  EXPECT_THAT((*second)->Write("x").message(), HasSubstr("/dev/full: "));
}

TEST(Profile, AStreamThatFreesPinnedMemoryStillHasOneRow) {
  Program p("timing=ops");
  p.Free(p.Allocate(1));
  Pool* const pinned = *p.allocator.HostPool();
  p.Free(*p.allocator.AllocateAsync(Bytes(1), p.stream, Contents::kAny, pinned));
  std::vector<StreamStats> rows = p.allocator.StatsByStream();
  std::erase_if(rows, [&](const StreamStats& row) { return row.id != p.sim.IdOf(p.stream); });
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0].device, DeviceId{0});
  EXPECT_EQ(rows[0].times.free.calls, 2U);
}

TEST(History, KeepsTheLatestEventsAndCountsTheRest) {
  const std::string path = TemporaryProfile("history");
  EXPECT_EQ(Program().profiler.Save(path).code(), Code::kNotPermitted);
  Program p("history=4KiB");
  for (uint64_t i = 0; i < 1000; ++i) {
    ReportPair(p.profiler, i);
    p.profiler.Step();
  }
  for (int time = 0; time < 2; ++time) {
    ASSERT_TRUE(p.profiler.Save(path).ok());
    const Recorded file(path);
    const DroppedRecord dropped = file.All<DroppedRecord>().at(0);
    const size_t kept = file.All<AllocateRecord>().size() + file.All<FreeRecord>().size();
    EXPECT_EQ(kept, 63);
    EXPECT_EQ(kept + dropped.host_events, 2000);
    EXPECT_EQ(file.All<FreeRecord>().back().size, 999);
    EXPECT_GT(dropped.spans, 0);
    EXPECT_EQ(file.All<StepRecord>().at(0).step, dropped.spans);
  }
}

TEST(Catalog, NamesWithACounterDoNotGrowItForEver) {
  Catalog catalog;
  const auto name = [](int number) { return std::string(4096, 'x') + std::to_string(number); };
  for (int i = 0; i < 5000; ++i) catalog.Intern(name(i));
  const size_t full = catalog.Definitions(0).size();
  EXPECT_EQ(catalog.Text(catalog.Intern(name(5000))), "(too many names)");
  EXPECT_EQ(catalog.Text(catalog.Intern(name(0))), name(0));
  EXPECT_EQ(catalog.Definitions(0).size(), full);
}

TEST(History, SavingReplacesOnlyItsOwnEarlierSave) {
  const std::string path = TemporaryProfile("saved");
  std::ofstream(path) << "notes";
  Program first("history=4KiB");
  EXPECT_THAT(first.profiler.Save(path).message(), HasSubstr("is not a profile"));
  EXPECT_EQ(std::filesystem::file_size(path), 5);

  std::filesystem::resize_file(path, 0);
  ASSERT_TRUE(first.profiler.Save(path).ok());
  first.Allocate(11);
  ASSERT_TRUE(first.profiler.Save(path).ok());
  Program second("history=4KiB");
  second.Allocate(22);
  ASSERT_TRUE(second.profiler.Save(path).ok());
  EXPECT_EQ(Recorded(path + ".1").All<AllocateRecord>().at(0).size, 11);
  EXPECT_EQ(Recorded(path).All<AllocateRecord>().at(0).size, 22);
  EXPECT_FALSE(std::filesystem::exists(path + ".2"));
}

TEST(History, SavingUnderARunningThreadGivesOnlyWholeEvents) {
  const std::string path = TemporaryProfile("running");
  Program p("history=4KiB");
  std::atomic<uint64_t> pairs{0};
  std::jthread thread([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ReportPair(p.profiler, pairs++);
  });
  while (pairs < 100) std::this_thread::yield();
  // The thread may overwrite the whole history during a save, which leaves nothing to check.
  for (int checked = 0, saves = 0; checked < 50; ++saves) {
    ASSERT_LT(saves, 10'000);
    ASSERT_TRUE(p.profiler.Save(path).ok());
    const std::vector<FreeRecord> frees = Recorded(path).All<FreeRecord>();
    EXPECT_TRUE(std::ranges::is_sorted(frees, {}, &FreeRecord::size));
    for (const FreeRecord& each : frees) EXPECT_EQ(each.address, 256 * (each.size + 1));
    checked += frees.empty() ? 0 : 1;
  }
}

TEST(Stacks, TheHookComesFirstAndMayAllocate) {
  const std::string path = TemporaryProfile("stacks");
  Program p("stacks=4,profile=" + path);
  p.profiler.SetFrameHook([&](size_t depth, std::string& text) {
    p.Allocate(1);
    text += "inner " + std::to_string(depth) + '\0' + "outer" + '\0';
  });
  p.Allocate(2);
  p.profiler.Finish();

  const Recorded file(path);
  const auto frames_of = [&](size_t block) {
    std::vector<std::string> texts;
    for (FrameId id = file.All<AllocateRecord>().at(block).stack; id != FrameId();) {
      const FrameRecord frame = file.All<FrameRecord>().at(static_cast<size_t>(id) - 1);
      texts.push_back(file.Text(frame.text));
      id = frame.caller;
    }
    return texts;
  };
  EXPECT_EQ(frames_of(0).size(), 4);
  EXPECT_THAT(frames_of(0).back(), HasSubstr("profiler_test+0x"));
  EXPECT_THAT(frames_of(1), ElementsAre("inner 4", "outer"));
}

TEST(HostTimes, PercentilesAreNearTheValues) {
  Histogram histogram;
  for (uint64_t value = 1; value <= 10'000; ++value) histogram.Add(value);
  const Percentiles times = histogram.ToPercentiles(2);
  EXPECT_NEAR(times.p50.count(), 10'000, 320);
  EXPECT_NEAR(times.p90.count(), 18'000, 576);
  EXPECT_NEAR(times.p99.count(), 19'800, 634);

  Program p("timing=ops");
  for (int i = 0; i < 10; ++i) p.Free(p.Allocate(1));
  const StreamTimes measured = p.profiler.Streams().at(0).times;
  EXPECT_EQ(measured.allocate.calls, 10);
  EXPECT_EQ(measured.free.calls, 10);
  EXPECT_GE(measured.free_percentiles.p50, measured.free.min);
  EXPECT_LE(measured.free_percentiles.p99, measured.free.max);
}

TEST(OutOfMemory, SaysWhoHoldsTheMemory) {
  const std::string path = TemporaryProfile("failure");
  Program p("limit=64MiB,profile=" + path);
  ASSERT_TRUE(p.allocator.NameStream(p.stream, "train").ok());
  p.sim.SetHeldByOthers(MiB(100));
  p.profiler.SetFrameHook(
      [](size_t, std::string& text) { text.append("a.py:3 in leak").push_back(0); });
  const ScopeId scope = p.profiler.OpenScope("outputs");
  for (int i = 0; i < 3; ++i) p.Allocate(MiB(16).count());
  ASSERT_TRUE(p.profiler.CloseScope(scope).ok());

  const std::string report(p.allocator.AllocateAsync(MiB(32), p.stream).status().message());
  for (const char* part :
       {"for 32.00 MiB on train: the pool's limit is 64.00 MiB", "48.00 MiB in 3 blocks: outputs",
        "in 3 blocks: a.py:3 in leak", "outside Tarn: 100.00 MiB", "Raise `limit` to 100MiB"}) {
    EXPECT_THAT(report, HasSubstr(part));
  }
  const Recorded file(path);
  const std::string recorded = file.Text(file.All<OutOfMemoryRecord>().at(0).report);
  EXPECT_THAT(recorded, HasSubstr("for 32.00 MiB"));
  EXPECT_THAT(report, HasSubstr(recorded));
}

TEST(OutOfMemory, AdvisesOnlyWhatWouldHelp) {
  // The device is full, and the pool holds all of it but `outside`.
  const auto advice = [](FailedRequest request, PoolMap pool, Bytes outside = {}, Bytes free = {}) {
    request.size = MiB(100);
    pool.reserved = GiB(1) - outside - free;
    pool.limit = request.stopped_by_limit ? pool.reserved : Bytes::Max();
    return Advise(request, {GiB(1), free, {pool}});
  };
  const auto only = [](const char* words) { return ElementsAre(HasSubstr(words)); };
  const PoolMap pending{.pending = {{StreamId{1}, MiB(100)}}};
  EXPECT_THAT(advice({}, {.live = {{.size = GiB(1)}}, .graphs = MiB(99)}),
              only("at least 100 MiB"));
  EXPECT_THAT(advice({}, {.graphs = MiB(100)}), only("Destroy graphs"));
  EXPECT_THAT(advice({}, {}, MiB(500)), only("other processes"));
  EXPECT_THAT(advice({.timed_out = true}, pending), only("`timeout`"));
  EXPECT_THAT(advice({.capture_in_progress = true}, pending), only("before the capture"));
  EXPECT_THAT(advice({}, {.idle = MiB(100)}), only("moves=on"));
  EXPECT_THAT(advice({.usable_idle = MiB(31), .can_move = true}, {.idle = MiB(100)}, MiB(500)),
              only("at least 70 MiB"));
  EXPECT_THAT(advice({.headroom = MiB(200)}, {}, {}, MiB(200)), only("`headroom`"));
  EXPECT_THAT(advice({.stopped_by_limit = true}, {}, MiB(500), MiB(200)), only("`limit`"));
  EXPECT_THAT(advice({.stopped_by_limit = true}, {}, {}, MiB(50)), only("no one change"));
  EXPECT_THAT(Advise({.size = GiB(2)}, {.capacity = GiB(1)}), only("the whole device has"));
}

}  // namespace
}  // namespace tarn::profile
