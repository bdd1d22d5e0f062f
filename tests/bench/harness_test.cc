// Checks the measures against a device and an allocator whose every cost is known.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <list>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "bench/harness/call_measures.h"
#include "bench/harness/kernel_measures.h"
#include "bench/harness/measures.h"
#include "bench/harness/server.h"

namespace tarn::bench {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using ::testing::DoubleEq;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

constexpr Bytes kCapacity{100'000};
constexpr Duration kCall{100};
constexpr Duration kGrowth = microseconds(20);

class FakeDevice : public Device {
 public:
  Bytes FreeMemory() override {
    ++samples;
    return free;
  }
  void* Hold(Bytes size) override {
    free -= held_ = size;
    return &held_;
  }
  void Release(void* /*held*/) override { free += held_; }
  cudaStream_t CreateStream() override {
    ++streams;
    return newest_stream = reinterpret_cast<cudaStream_t>(++streams_created);
  }
  void DestroyStream(cudaStream_t /*stream*/) override { --streams; }
  void Touch(void* /*block*/, Bytes /*size*/, Duration duration, cudaStream_t /*stream*/) override {
    queued_ += duration;
  }
  void Zero(void* /*block*/, Bytes size, cudaStream_t /*stream*/) override {
    queued_ += Duration(size.count());
  }
  void Order(cudaStream_t /*earlier*/, cudaStream_t /*later*/) override {}
  void Pace(cudaStream_t /*stream*/) override {}
  void AdoptThread() override {}
  void Synchronize() override { now += std::exchange(queued_, {}); }
  Duration Now() override { return now; }

  Bytes free = kCapacity;
  Duration now{};
  int streams = 0;
  uintptr_t streams_created = 0;
  cudaStream_t newest_stream = nullptr;
  int samples = 0;

 private:
  Bytes held_;
  Duration queued_{};
};

enum class Caching : uint8_t { kExactSize, kNone };

// Takes 25 bytes more from the device than it is asked for.
class FakePeer : public Peer {
 public:
  FakePeer(FakeDevice& device, Caching caching) : device_(device), caching_(caching) {}
  ~FakePeer() override {
    for (const Block& block : blocks_) {
      EXPECT_FALSE(block.live);
      device_.free += block.taken;
    }
  }

  cudaError_t Allocate(void** pointer, size_t size, cudaStream_t /*stream*/) override {
    device_.now += kCall;
    const Bytes taken(size + 25);
    auto block = std::ranges::find(blocks_, Block{taken, false});
    if (block == blocks_.end()) {
      if (taken > device_.free) return cudaErrorMemoryAllocation;
      device_.now += kGrowth;
      device_.free -= taken;
      block = blocks_.insert(block, {taken, false});
    }
    block->live = true;
    *pointer = &*block;
    return cudaSuccess;
  }
  cudaError_t Free(void* pointer, size_t size, cudaStream_t /*stream*/) override {
    device_.now += kCall;
    Block& block = *static_cast<Block*>(pointer);
    EXPECT_EQ(block.taken, Bytes(size + 25));
    block.live = false;
    if (caching_ == Caching::kNone) device_.free += std::exchange(block.taken, {});
    return cudaSuccess;
  }
  std::string Explain(cudaError_t /*error*/) override { return "full"; }
  Figures Counts() override { return {{"growths", blocks_.size()}}; }

 private:
  struct Block {
    Bytes taken;
    bool live;
    bool operator==(const Block&) const = default;
  };

  FakeDevice& device_;
  Caching caching_;
  std::list<Block> blocks_;
};

class MeasuresTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::ofstream(path_) << "Action,Pointer,Size,Stream\n"
                            "allocate,0xa,600,0\nallocate,0xb,400,0x10\nfree,0xa,600,0\n"
                            "allocate,0xc,100,0\nfree,0xc,100,0\n";
    workload_ = *LoadWorkload(path_);
  }
  void TearDown() override {
    EXPECT_EQ(device_.free, start_);
    EXPECT_EQ(device_.streams, 0);
  }

  const std::string path_ = ::testing::TempDir() + "trace.csv";
  Workload workload_;
  FakeDevice device_;
  Bytes start_ = kCapacity;
  Caching caching_ = Caching::kExactSize;
  const PeerFactory factory_ = [this] { return std::make_unique<FakePeer>(device_, caching_); };
  Case subject_{device_, factory_, workload_};
};

TEST_F(MeasuresTest, AWorkloadKnowsItsPeakAndWhatItLeavesLive) {
  EXPECT_EQ(workload_.peak_live, Bytes(1000));
  EXPECT_EQ(workload_.streams, 2U);
  ASSERT_EQ(workload_.closing_frees.size(), 1U);
  EXPECT_EQ(workload_.closing_frees[0].size, Bytes(400));
  EXPECT_EQ(LoadWorkload(path_, 1)->peak_live, Bytes(600));
}

TEST_F(MeasuresTest, MemoryIsSampledOnlyAfterSlowCalls) {
  EXPECT_THAT(MeasureMemory(subject_), UnorderedElementsAre(Pair("taken_1", DoubleEq(1.175)),
                                                            Pair("taken_5", DoubleEq(1.175))));
  EXPECT_EQ(device_.samples, 2 + 3 + 5);  // To start, for each growth, and after each pass.
}

TEST_F(MeasuresTest, MemoryCatchesAPeakThatIsGivenBack) {
  caching_ = Caching::kNone;
  subject_.passes = Passes::kColdOnly;
  EXPECT_THAT(MeasureMemory(subject_), UnorderedElementsAre(Pair("taken_1", DoubleEq(1.05))));
}

TEST_F(MeasuresTest, RoomIsTheLowestRungThatCompletes) {
  EXPECT_EQ(MeasureRoom(subject_).at("room"), 1.20);
  caching_ = Caching::kNone;
  EXPECT_EQ(MeasureRoom(subject_).at("room"), 1.06);
}

TEST_F(MeasuresTest, RunningOutLeavesNoRoomFigureAndFailsOtherMeasures) {
  device_.free = start_ = Bytes(700);
  EXPECT_THAT(MeasureRoom(subject_), IsEmpty());
  EXPECT_THAT([&] { MeasureTime(subject_); },
              ::testing::ThrowsMessage<std::runtime_error>("allocating 400 bytes: full"));
}

TEST_F(MeasuresTest, TimeSeparatesTheColdPassFromTheWarmOnes) {
  EXPECT_THAT(MeasureTime(subject_),
              UnorderedElementsAre(Pair("cold_ms", DoubleEq(0.0605)), Pair("ns_per_event", 100),
                                   Pair("cold_growths", 3), Pair("warm_growths", 0)));
}

TEST_F(MeasuresTest, LatencyShowsTheGrowthOfAColdPass) {
  EXPECT_THAT(MeasureLatency(subject_),
              UnorderedElementsAre(Pair("cold_p50", 20'100), Pair("cold_p99", 20'100),
                                   Pair("cold_worst", 20'100), Pair("warm_p50", 100),
                                   Pair("warm_p99", 100), Pair("warm_worst", 100)));
}

TEST_F(MeasuresTest, APairIsTimedOnlyOnceWarm) {
  EXPECT_EQ(MeasurePair(device_, factory_, Bytes(500)).at("ns_per_pair"), 200);
  caching_ = Caching::kNone;
  EXPECT_EQ(MeasurePair(device_, factory_, Bytes(500)).at("ns_per_pair"), 20'200);
}

TEST_F(MeasuresTest, RandomVictimsAreFreedWithTheirOwnSizes) {
  device_.free = start_ = MiB(1);
  caching_ = Caching::kNone;
  EXPECT_EQ(MeasureRandom(device_, factory_, 20).at("ns_per_event"), 10'100);
  EXPECT_THAT(MeasureThreads(device_, factory_, 1),
              UnorderedElementsAre(Pair("events_per_us", DoubleEq(1 / 10.1))));
}

TEST_F(MeasuresTest, DeviceTimesIncludeKernelsAndZeroing) {
  EXPECT_THAT(
      MeasurePipeline(device_, factory_, Bytes(500)),
      UnorderedElementsAre(Pair("us_per_block", DoubleEq(200.2)), Pair("taken_bytes", 525)));
  EXPECT_DOUBLE_EQ(MeasureZeroed(device_, factory_, Bytes(500)).at("us_per_block"), 0.7);
}

TEST_F(MeasuresTest, QueuedTimeIncludesTheKernels) {
  EXPECT_THAT(
      MeasureQueued(subject_, milliseconds(1)),
      UnorderedElementsAre(Pair("cold_ms", DoubleEq(3.0606)), Pair("warm_ms", DoubleEq(3.0006)),
                           Pair("host_ms", DoubleEq(0.0005)), Pair("taken", DoubleEq(1.175)),
                           Pair("growths", 3)));
}

// Takes a microsecond a call, and exactly what is live.
class ServerPeer : public Peer {
 public:
  explicit ServerPeer(FakeDevice& device) : device_(device) {}

  cudaError_t Allocate(void** block, size_t size, cudaStream_t stream) override {
    *block = this;
    device_.free -= Bytes(size);
    return Count("allocations", stream);
  }
  cudaError_t Free(void* block, size_t size, cudaStream_t stream) override {
    EXPECT_EQ(block, this);
    device_.free += Bytes(size);
    return Count("frees", stream);
  }
  std::string Explain(cudaError_t /*error*/) override { return {}; }
  Figures Counts() override { return counts_; }

 private:
  cudaError_t Count(const std::string& call, cudaStream_t stream) {
    device_.now += microseconds(1);
    ++counts_[stream == device_.newest_stream ? call : "on_older_streams"];
    return cudaSuccess;
  }

  FakeDevice& device_;
  Figures counts_;
};

TEST_F(MeasuresTest, AServerMakesAStreamForEachRequestAndKeepsItsLastResults) {
  device_.free = start_ = GiB(9);
  Server server(device_, [&] { return std::make_unique<ServerPeer>(device_); });
  // Seven calls a request, until there is an oldest result to free.
  EXPECT_EQ(server.Serve(microseconds(16 * 7)).at("frees"), 16 * 3);

  // What another server takes between two slices is not this one's.
  void* const held = device_.Hold(MiB(1));
  const Figures figures = server.Serve(microseconds(100 * 8));
  device_.Release(held);

  // A request has eight calls, and four kernels of 5 µs. Only the model is on a lasting stream.
  EXPECT_THAT(figures,
              UnorderedElementsAre(Pair("requests_per_s", DoubleEq(1e6 / 28)),
                                   Pair("taken_bytes", 16 * 4096), Pair("allocations", 116 * 4),
                                   Pair("frees", 116 * 4 - 16), Pair("on_older_streams", 1)));
  EXPECT_EQ(device_.streams_created, 2U + 116U);
  EXPECT_EQ(device_.streams, 2);
}

}  // namespace
}  // namespace tarn::bench
