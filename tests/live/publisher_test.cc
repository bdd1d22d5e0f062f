#include "allocator/live/publisher.h"

#include <future>

#include "allocator/live/census.h"
#include "tests/live/machine.h"

namespace tarn::live {
namespace {

class Publishing : public Machine {
 protected:
  static Counters Count(Allocator& process) {
    Counters counters;
    CountPoolsAndStreams(process, counters);
    CountTags(process, counters);
    return counters;
  }

  std::optional<Counters> Published() {
    const Result<Folder> folder = Folder::Open(folder_, Folder::IfMissing::kMake);
    for (const Folder::Entry& entry : folder->Sweep()) {
      if (entry.kind != kCountersKind) continue;
      const Result<Counters> counters = Decode(*folder->Read(entry.name, kMostCounterBytes));
      EXPECT_EQ(counters.status().message(), "");
      return *counters;
    }
    return std::nullopt;
  }
};

TEST_F(Publishing, CountsAsTheStatisticsDoWithNoDriverCall) {
  Allocator& process = NewProcess("limit=1GiB");
  const StreamHandle first = NewStream();
  const StreamHandle second = NewStream();
  ASSERT_TRUE(process.NameStream(first, "loader").ok());
  const ScopeId scope = process.profiler().OpenScope("model");
  Allocate(process, MiB(100), first);
  const Range freed = Allocate(process, MiB(20), first);
  ASSERT_TRUE(process.profiler().CloseScope(scope).ok());
  const Range shared = Allocate(process, MiB(8), second);
  ASSERT_TRUE(process.RecordStream(shared.start, first).ok());
  ASSERT_FALSE(process.AllocateAsync(GiB(2), first).ok());
  Allocate(process, Bytes(1000), second);
  sim_.Use(shared, first);
  Free(process, shared, second);
  Free(process, freed, first);

  const uint64_t calls = sim_.calls().Total();
  const Counters counters = Count(process);
  EXPECT_EQ(sim_.calls().Total(), calls);

  const PoolStats stats = *process.Stats();
  ASSERT_EQ(counters.pools.size(), 1);
  const PoolRow& pool = counters.pools[0];
  EXPECT_EQ(pool.live, MiB(100) + Bytes(1000));
  EXPECT_EQ(pool.pending, MiB(8));
  EXPECT_EQ(pool.cached, stats.cached);
  EXPECT_EQ(pool.reserved, stats.reserved);
  EXPECT_EQ(pool.limit, GiB(1));
  EXPECT_EQ(pool.allocations, 4);
  EXPECT_EQ(pool.failures, 1);
  EXPECT_EQ(counters.streams.at(0).name.view(), "loader");
  EXPECT_EQ(counters.streams.at(0).live, MiB(100));
  ASSERT_EQ(counters.tags.size(), 2);
  EXPECT_EQ(counters.tags[0].name.view(), "model");
  EXPECT_EQ(counters.tags[0].live, MiB(100));
  EXPECT_EQ(counters.tags[1].live, Bytes(1000));
}

TEST_F(Publishing, HostAndPausedBytesAreNotOnTheDevice) {
  Allocator& process = NewProcess();
  const StreamHandle stream = NewStream();
  Pool* const paused = *process.CreatePool({}, {}, "weights");
  ASSERT_TRUE(process.AllocateAsync(MiB(64), stream, Contents::kAny, paused).ok());
  ASSERT_TRUE(process.Pause(paused, PauseMode::kDrop).ok());
  Allocate(process, MiB(32), stream, *process.CreatePool({}, {.place = Place::kHost}));

  const Counters counters = Count(process);
  ASSERT_EQ(counters.pools.size(), 2);
  EXPECT_EQ(counters.pools[0].paused, MiB(64));
  EXPECT_EQ(counters.pools[1].overflow, MiB(32));
  for (const PoolRow& pool : counters.pools) {
    EXPECT_EQ(pool.live + pool.cached + pool.reserved, Bytes());
  }
  for (const auto& rows : {counters.streams, counters.tags}) {
    EXPECT_EQ(rows.at(0).live, Bytes());
    EXPECT_EQ(rows.at(0).overflow, MiB(32));
  }
}

TEST_F(Publishing, IsNotHeldUpByACallThatIsInTheDriver) {
  Allocator& process = NewProcess("timing=ops");
  const StreamHandle stream = NewStream();
  const StreamHandle other = NewStream();
  Allocate(process, MiB(1), stream);
  std::set<DriverCall> seen;
  sim_.calls().FailIf([&](DriverCall call) {
    seen.insert(call);
    auto counted = std::async(std::launch::async, [&] { Count(process); });
    if (counted.wait_for(std::chrono::seconds(20)) != std::future_status::ready) std::abort();
    return Code::kOk;
  });
  Pool* const pool = *process.CreatePool({}, {});
  const Result<Address> block = process.AllocateAsync(MiB(64), stream, Contents::kZero, pool);
  EXPECT_TRUE(process.RecordStream(*block, other).ok());
  EXPECT_TRUE(process.FreeAsync(*block, stream).ok());
  process.StatsByStream();
  EXPECT_TRUE(process.TrimTo({}).ok());
  EXPECT_TRUE(process.DestroyPool(pool).ok());
  sim_.calls().FailIf(nullptr);
  EXPECT_THAT(seen, testing::IsSupersetOf({DriverCall::kGetDeviceInfo, DriverCall::kCreatePage,
                                           DriverCall::kQueryEvent, DriverCall::kUnmap}));
}

TEST_F(Publishing, KeepsTheLargestOfManyStreams) {
  Allocator& process = NewProcess();
  for (size_t i = 1; i <= kMostRows + 10; ++i) {
    ASSERT_TRUE(process.AllocateAsync(KiB(64) + KiB(i), NewStream()).ok());
  }
  const Counters counters = Count(process);
  EXPECT_EQ(counters.streams.size(), kMostRows);
  EXPECT_GE(counters.process.streams_left_out, 10);
  EXPECT_EQ(counters.pools.at(0).allocations, kMostRows + 10);
}

TEST_F(Publishing, GoesOnWhileThreadsMakeAndDestroyPools) {
  Allocator& process = NewProcess();
  std::optional<Publisher> publisher(std::in_place, process, folder_, std::chrono::milliseconds(1));
  std::atomic<bool> done{false};
  const auto churn = [&] {
    const StreamHandle stream = NewStream();
    do {
      Pool* const pool = *process.CreatePool({}, {});
      const ScopeId scope = process.profiler().OpenScope("churn");
      Free(process, Allocate(process, MiB(3), stream, pool), stream);
      EXPECT_TRUE(process.profiler().CloseScope(scope).ok());
      EXPECT_TRUE(process.NameStream(stream, "busy").ok());
      EXPECT_EQ(process.DestroyPool(pool).message(), "");
    } while (!done);
  };
  std::thread first(churn);
  std::thread second(churn);
  EXPECT_TRUE(Eventually([&] { return Published().has_value(); }));
  const Result<Folder> folder = Folder::Open(folder_, Folder::IfMissing::kFail);
  const std::string request = Folder::NameOf(folder->Sweep().at(0).owner, kTagsWantedKind);
  for (int i = 0; i < 30; ++i) {
    folder->Create(request);
    EXPECT_TRUE(Eventually([&] { return !folder->Has(request); }));
  }
  done = true;
  first.join();
  second.join();

  Allocate(process, MiB(5), NewStream());
  EXPECT_TRUE(Eventually([&] {
    const std::vector<PoolRow> pools = Published()->pools;
    return pools.size() == 1 && pools[0].live == MiB(5);
  }));
  EXPECT_EQ(publisher->Samples().back().live, MiB(5));
  publisher.reset();
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
}

TEST(CounterFiles, AnyDamageIsFound) {
  const std::string whole = Encode({.pools = {{.live = MiB(3)}}, .tags = {{.name = Name("a")}}});
  EXPECT_EQ(Decode(whole)->pools.at(0).live, MiB(3));
  EXPECT_FALSE(Decode(whole + 'x').ok());
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 0x40;
    EXPECT_FALSE(Decode(changed).ok()) << i;
    EXPECT_FALSE(Decode(whole.substr(0, i)).ok()) << i;
  }
}

TEST(Trends, StayShortAndKeepEveryPeak) {
  Trend trend;
  for (uint64_t i = 0; i < 100'000; ++i) {
    trend.Add({.time = std::chrono::seconds(i), .live = i == 777 ? GiB(1) : MiB(1)});
  }
  const std::vector<MemorySample>& samples = trend.samples();
  EXPECT_EQ(samples.size(), 782);
  EXPECT_EQ(std::ranges::count(samples, GiB(1), &MemorySample::live), 1);
  EXPECT_EQ(samples[777 / 128].live, GiB(1));
  EXPECT_EQ(samples.back().time, std::chrono::seconds(781 * 128));
}

}  // namespace
}  // namespace tarn::live
