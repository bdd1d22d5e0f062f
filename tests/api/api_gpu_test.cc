// The public API on a GPU: stream modes, statistics and timing.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "tarn/tarn.hpp"
#include "tests/api/stream_zero.h"
#include "tests/support/gpu.h"

// The main() of ported_program.cu, in each stream mode.
int PortedLegacyMain();
int PortedPerThreadMain();

namespace tarn {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr unsigned char kUnwritten = 0xA5;

class Api : public testing::Test {
 protected:
  void SetUp() override {
    TARN_SKIP_WITHOUT_GPU();
    ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
    check(tarnSetTiming(tarnTimingOff));
  }
};

uint64_t IdOf(cudaStream_t stream) {
  unsigned long long id = 0;
  EXPECT_EQ(cudaStreamGetId(stream, &id), cudaSuccess);
  return id;
}

// All zero if there is no such row.
tarnStreamStats RowWithId(uint64_t id) {
  for (const tarnStreamStats& row : stream_stats()) {
    if (row.stream_id == id) return row;
  }
  return {.name = ""};
}

tarnStreamStats RowOf(cudaStream_t stream) { return RowWithId(IdOf(stream)); }

tarnTiming OpTime(cudaStream_t stream, const std::string& name) {
  for (const tarnOpStats& row : op_stats()) {
    if (row.stream_id == IdOf(stream) && row.name == name) return row.time;
  }
  return {};
}

// Allocations and frees on the legacy stream, then on this thread's per-thread stream.
using DefaultStreamCalls = std::array<uint64_t, 4>;

template <typename Function>
DefaultStreamCalls CallsDuring(Function function) {
  const tarnStreamStats legacy = RowOf(cudaStreamLegacy);
  const tarnStreamStats per_thread = RowOf(cudaStreamPerThread);
  function();
  return {RowOf(cudaStreamLegacy).allocations - legacy.allocations,
          RowOf(cudaStreamLegacy).frees - legacy.frees,
          RowOf(cudaStreamPerThread).allocations - per_thread.allocations,
          RowOf(cudaStreamPerThread).frees - per_thread.frees};
}

void Fill(Buffer<>& buffer, int value) {
  ASSERT_EQ(cudaMemsetAsync(buffer.data(), value, buffer.size(), buffer.stream()), cudaSuccess);
}

size_t CountBytes(const Buffer<>& buffer, int value) {
  std::vector<unsigned char> host(buffer.size(), kUnwritten);
  EXPECT_EQ(cudaMemcpyAsync(host.data(), buffer.data(), host.size(), cudaMemcpyDeviceToHost,
                            buffer.stream()),
            cudaSuccess);
  EXPECT_EQ(cudaStreamSynchronize(buffer.stream()), cudaSuccess);
  return std::ranges::count(host, value);
}

TEST_F(Api, APortedProgramRunsOnTheLegacyStream) {
  EXPECT_EQ(CallsDuring([] { EXPECT_EQ(PortedLegacyMain(), 0); }),
            (DefaultStreamCalls{3, 3, 0, 0}));
}

TEST_F(Api, APortedProgramRunsOnThePerThreadStream) {
  EXPECT_EQ(CallsDuring([] { EXPECT_EQ(PortedPerThreadMain(), 0); }),
            (DefaultStreamCalls{0, 0, 3, 3}));
}

TEST_F(Api, ABufferCrossesBetweenFilesOfBothModes) {
  const auto legacy = test_support::LegacyFile();
  const auto per_thread = test_support::PerThreadFile();
  EXPECT_EQ(CallsDuring([&] { per_thread.destroy_buffer(legacy.make_buffer()); }),
            (DefaultStreamCalls{1, 1, 0, 0}));
  EXPECT_EQ(CallsDuring([&] { legacy.destroy_buffer(per_thread.make_buffer()); }),
            (DefaultStreamCalls{0, 0, 1, 1}));
}

TEST_F(Api, ABufferOutlivesItsStreamObjectAndItsThread) {
  const Pool pool(0);
  Buffer<> of_stream(kMiB, Stream(), pool);
  Fill(of_stream, 7);
  EXPECT_EQ(CountBytes(of_stream, 7), kMiB);

  Buffer<> of_thread;
  std::thread([&] {
    EXPECT_NO_THROW(of_thread = Buffer<>::zeros(kMiB, cudaStreamPerThread, pool));
  }).join();
  EXPECT_EQ(pool.stats().live_bytes, 2 * kMiB);
  of_stream.reset();
  of_thread.reset();
  EXPECT_EQ(pool.stats().live_bytes, 0U) << tarnGetLastErrorMessage();
  pool.trim_to(0);
  EXPECT_EQ(pool.stats().reserved_bytes, 0U);
}

TEST_F(Api, ZerosClearsAReusedBlock) {
  const Pool pool(0);
  const Stream stream;
  constexpr size_t kOddSize = kMiB + 3;
  Buffer<> dirty(kOddSize, stream, pool);
  Fill(dirty, 0xFF);
  const std::byte* const block = dirty.data();
  dirty.reset();
  const auto clean = Buffer<>::zeros(kOddSize, stream, pool);
  EXPECT_EQ(clean.data(), block) << "the block was not reused, so this test shows nothing";
  EXPECT_EQ(CountBytes(clean, 0), kOddSize);
}

TEST_F(Api, APoolsLimitThrowsOutOfMemoryAndLeavesItUsable) {
  const Pool pool(0, "limit=64MiB");
  const Stream stream;
  EXPECT_THROW(Buffer<>(65 * kMiB, stream, pool), OutOfMemory);
  EXPECT_EQ(pool.stats().failed_allocations, 1U);
  EXPECT_EQ(pool.stats().limit_bytes, 64 * kMiB);
  EXPECT_NO_THROW(Buffer<>(32 * kMiB, stream, pool));
}

TEST_F(Api, BadOptionsAndLateConfigurationAreRefused) {
  EXPECT_THROW(Pool(0, "colour=red"), Error);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "colour", tarnGetLastErrorMessage());
  const Buffer<> first_use(1, nullptr);
  EXPECT_EQ(tarnConfigure("zero=always"), cudaErrorNotPermitted);
}

TEST_F(Api, PoolStatisticsFollowTheBlocks) {
  const Pool pool(0);
  const Stream stream;
  const auto kept = Buffer<>::zeros(1000, stream, pool);
  Buffer<>(kMiB, stream, pool).reset();

  const tarnStats stats = pool.stats();
  EXPECT_EQ(stats.live_bytes, 1000U);
  EXPECT_EQ(stats.allocated_bytes, 1024U);
  EXPECT_EQ(stats.peak_live_bytes, 1000 + kMiB);
  EXPECT_EQ(stats.zeroed_bytes, 1000U);
  EXPECT_EQ(stats.allocations, 2U);
  EXPECT_EQ(stats.frees, 1U);
  EXPECT_EQ(stats.limit_bytes, UINT64_MAX);
  EXPECT_GE(stats.peak_reserved_bytes, stats.peak_live_bytes);
  EXPECT_EQ(stats.reserved_bytes, stats.allocated_bytes + stats.pending_bytes + stats.cached_bytes);

  pool.reset_peaks();
  EXPECT_EQ(pool.stats().peak_live_bytes, 1000U);
}

TEST_F(Api, EachStreamHasItsOwnNamedRow) {
  const Stream left("left");
  const Stream right("right");
  const Buffer<> kept(300, left);
  Buffer<>::zeros(500, right).reset();

  const tarnStreamStats left_row = RowOf(left);
  EXPECT_STREQ(left_row.name, "left");
  EXPECT_EQ(left_row.live_bytes, 300U);
  EXPECT_EQ(left_row.frees, 0U);
  const tarnStreamStats right_row = RowOf(right);
  EXPECT_STREQ(right_row.name, "right");
  EXPECT_EQ(right_row.live_bytes, 0U);
  EXPECT_EQ(right_row.peak_live_bytes, 500U);
  EXPECT_EQ(right_row.zeroed_bytes, 500U);

  left.set_name("renamed");
  EXPECT_STREQ(RowOf(left).name, "renamed");
  EXPECT_STREQ(left_row.name, "left") << "a string that was handed out must live until exit";
}

TEST_F(Api, CallsWithoutAStreamHaveTheirOwnRow) {
  const uint64_t before = RowWithId(TARN_NO_STREAM).allocations;
  float* block = nullptr;
  check(tarnMalloc(&block, 64));
  check(tarnFree(block));
  EXPECT_EQ(RowWithId(TARN_NO_STREAM).allocations, before + 1);
}

TEST_F(Api, ACallerWithAnOlderOrNewerStructureGetsExactlyItsSize) {
  const Pool pool(0);
  const Buffer<> buffer(123, nullptr, pool);
  constexpr size_t kWords = sizeof(tarnStats) / sizeof(uint64_t);
  constexpr uint64_t kUntouched = 0xA5A5A5A5A5A5A5A5;
  for (const size_t words : {size_t{1}, kWords + 1}) {
    std::vector<uint64_t> out(kWords + 2, kUntouched);
    check(tarnPoolGetStatsSized(pool.get(), reinterpret_cast<tarnStats*>(out.data()),
                                words * sizeof(uint64_t)));
    EXPECT_EQ(out[0], 123U) << words << " words";
    EXPECT_NE(out[words - 1], kUntouched) << words << " words";
    EXPECT_EQ(out[words], kUntouched) << words << " words";
  }
}

TEST_F(Api, RowsAreWrittenAtTheCallersStrideAndUpToItsCapacity) {
  const std::array<Buffer<>, 3> buffers = {{{1, Stream()}, {1, Stream()}, {1, Stream()}}};
  const std::vector<tarnStreamStats> all = stream_stats();
  ASSERT_GE(all.size(), buffers.size());

  // Two rows that hold only stream_id.
  std::vector<uint64_t> out(sizeof(tarnStreamStats), kUnwritten);
  size_t count = 0;
  check(tarnGetStreamStatsSized(reinterpret_cast<tarnStreamStats*>(out.data()), 2, &count,
                                sizeof(uint64_t)));
  EXPECT_EQ(count, all.size());
  EXPECT_EQ(out[0], all[0].stream_id);
  EXPECT_EQ(out[1], all[1].stream_id);
  EXPECT_EQ(out[2], kUnwritten);
}

TEST_F(Api, TimesLandOnTheStreamThatDidTheWork) {
  const Stream zeroing("zeroing");
  const Stream working("working");
  Buffer<> scratch(16 * kMiB, working);

  check(tarnSetTiming(tarnTimingOps));
  Buffer<>::zeros(16 * kMiB, zeroing).reset();
  for (int i = 0; i < 3; ++i) {
    const ScopedOp op("fill", working);
    Fill(scratch, i);
  }
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);

  const tarnStreamStats zeroing_row = RowOf(zeroing);
  EXPECT_EQ(zeroing_row.alloc_time.calls, 1U);
  EXPECT_EQ(zeroing_row.free_time.calls, 1U);
  EXPECT_EQ(zeroing_row.zero_time.calls, 1U);
  EXPECT_GT(zeroing_row.zero_time.total_ns, 0U);
  EXPECT_EQ(zeroing_row.op_time.calls, 0U);
  EXPECT_EQ(OpTime(zeroing, "fill").calls, 0U);

  const tarnStreamStats working_row = RowOf(working);
  const tarnTiming fill = OpTime(working, "fill");
  EXPECT_EQ(working_row.alloc_time.calls, 0U) << "it allocated while timing was off";
  EXPECT_EQ(working_row.zero_time.calls, 0U);
  EXPECT_EQ(working_row.op_time.calls, 3U);
  EXPECT_EQ(working_row.op_time.total_ns, fill.total_ns);
  EXPECT_EQ(fill.calls, 3U);
  EXPECT_GT(fill.min_ns, 0U);
  EXPECT_LE(3 * fill.min_ns, fill.total_ns);
  EXPECT_GE(3 * fill.max_ns, fill.total_ns);
}

TEST_F(Api, NothingIsTimedWhileTimingIsOff) {
  const Stream stream;
  {
    const ScopedOp op("untimed", stream);
    Buffer<>::zeros(kMiB, stream).reset();
  }
  ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
  const tarnStreamStats row = RowOf(stream);
  EXPECT_EQ(row.allocations, 1U);
  EXPECT_EQ(row.alloc_time.calls + row.free_time.calls + row.zero_time.calls + row.op_time.calls,
            0U);
}

TEST_F(Api, AnOpLeavesACaptureValid) {
  const Stream stream;
  Buffer<> buffer(kMiB, stream);
  check(tarnSetTiming(tarnTimingOps));
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_NO_THROW({
    const ScopedOp op("captured", stream);
    Fill(buffer, 1);
  });
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  EXPECT_EQ(OpTime(stream, "captured").calls, 0U);
}

}  // namespace
}  // namespace tarn
