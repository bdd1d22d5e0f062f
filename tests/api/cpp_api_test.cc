// Which calls into tarn.h the C++ API makes, and in which order.
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "tarn/cub.hpp"
#include "tarn/tarn.hpp"
#include "tests/api/cccl_calls.h"
#include "tests/api/fake_c_api.h"
#include "tests/api/stream_zero.h"

namespace tarn {
namespace {

using fake_c_api::FailAfter;
using fake_c_api::TakeCalls;
using test_support::LegacyFile;
using test_support::PerThreadFile;
using Calls = std::vector<std::string>;

static_assert(!std::is_copy_constructible_v<Buffer<>> && !std::is_copy_assignable_v<Buffer<>>);
static_assert(std::is_nothrow_move_constructible_v<Buffer<>>);
static_assert(std::is_nothrow_move_assignable_v<Buffer<>>);
static_assert(std::is_convertible_v<Stream, cudaStream_t>);
static_assert(!std::is_constructible_v<Stream, std::nullptr_t>);
static_assert(std::is_convertible_v<OutOfMemory*, std::exception*>);

class CppApi : public testing::Test {
 protected:
  CppApi() { fake_c_api::Reset(); }
};

template <typename Function>
void OnAnotherThread(Function function) {
  std::thread(function).join();
}

TEST_F(CppApi, AnErrorCarriesTheCodeAndMessage) {
  FailAfter(0, cudaErrorInvalidValue, "unknown option 'colour'");
  try {
    const Pool pool(0, "colour=red");
    FAIL() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), cudaErrorInvalidValue);
    EXPECT_STREQ(error.what(), "unknown option 'colour'");
    EXPECT_EQ(dynamic_cast<const OutOfMemory*>(&error), nullptr);
  }
  EXPECT_EQ(TakeCalls(), Calls{"tarnPoolCreate 0 'colour=red'"});
}

TEST_F(CppApi, ExhaustionIsOutOfMemoryAndFreesNothing) {
  FailAfter(0, cudaErrorMemoryAllocation, "no room");
  EXPECT_THROW(Buffer<>(8, cudaStreamLegacy), OutOfMemory);
  EXPECT_EQ(TakeCalls(), Calls{"tarnMallocFromPoolAsync 8 default legacy"});
}

TEST_F(CppApi, ASizeThatOverflowsNeverReachesTheLibrary) {
  constexpr size_t kWrapsToEight = SIZE_MAX / 8 + 2;
  EXPECT_THROW(Buffer<double>(kWrapsToEight, nullptr), OutOfMemory);
  EXPECT_THROW((void)Buffer<double>::zeros(kWrapsToEight, nullptr), OutOfMemory);
  EXPECT_THROW((void)DeviceAllocator<double>(nullptr).allocate(kWrapsToEight), OutOfMemory);
  EXPECT_EQ(TakeCalls(), Calls{});
}

TEST_F(CppApi, ABufferKnowsItsSize) {
  const Buffer<float> floats(100, nullptr);
  EXPECT_EQ(floats.size(), 100U);
  EXPECT_EQ(floats.size_bytes(), 400U);
  EXPECT_NE(floats.data(), nullptr);
  EXPECT_FALSE(floats.empty());
  const Buffer bytes(3, nullptr);
  EXPECT_EQ(bytes.size_bytes(), 3U);
}

TEST_F(CppApi, AnEmptyBufferMakesNoCall) {
  {
    Buffer<float> none;
    Buffer<float> zero(0, nullptr);
    zero.record_stream(cudaStreamPerThread);
    EXPECT_TRUE(none.empty() && zero.empty());
    EXPECT_EQ(none.release(), nullptr);
    EXPECT_EQ(zero.data(), nullptr);
  }
  EXPECT_EQ(TakeCalls(), Calls{});
}

TEST_F(CppApi, MovesFreeEachBlockOnceOnItsOwnStream) {
  Buffer<> first(1, cudaStreamLegacy);
  Buffer<> second(2, cudaStreamPerThread);
  TakeCalls();
  Buffer<> moved(std::move(first));
  Buffer<>& same = moved;
  moved = std::move(same);
  EXPECT_EQ(TakeCalls(), Calls{});
  moved = std::move(second);
  EXPECT_EQ(TakeCalls(), Calls{"tarnFreeAsync b1 legacy"});
  EXPECT_EQ(moved.size(), 2U);
  moved.reset();
  EXPECT_EQ(TakeCalls(), Calls{"tarnFreeAsync b2 per-thread"});
  EXPECT_TRUE(moved.empty());
}

TEST_F(CppApi, ReleaseLeavesTheBlockToTheCaller) {
  {
    Buffer<float> buffer(1, nullptr);
    const float* const block = buffer.data();
    EXPECT_EQ(buffer.release(), block);
    EXPECT_TRUE(buffer.empty());
  }
  EXPECT_EQ(TakeCalls(), Calls{"tarnMallocFromPoolAsync 4 default legacy"});
}

TEST_F(CppApi, AFailedFreeDoesNotThrow) {
  Buffer<> buffer(1, nullptr);
  FailAfter(0, cudaErrorIllegalAddress, "the context has ended");
  buffer.reset();
  EXPECT_EQ(TakeCalls().back(), "tarnFreeAsync b1 legacy");
}

TEST_F(CppApi, ABufferKeepsItsPoolAndStreamsAlive) {
  Buffer<int> buffer;
  {
    const Pool pool(1, "limit=1GiB");
    const Stream home("home");
    const Stream reader("", cudaStreamDefault, -1);
    buffer = Buffer<int>::zeros(2, home, pool);
    buffer.record_stream(reader);
  }
  EXPECT_EQ(TakeCalls(), (Calls{"tarnPoolCreate 1 'limit=1GiB'", "tarnStreamCreate 1 '0'",
                                "tarnStreamSetName s1 'home'", "tarnStreamCreate 0 '-1'",
                                "tarnCallocFromPoolAsync 8 p1 s1", "tarnRecordStream b1 s2"}));
  buffer.reset();
  EXPECT_EQ(TakeCalls(), (Calls{"tarnFreeKnownAsync b1 s1", "tarnPoolDestroy p1",
                                "tarnStreamDestroy s2", "tarnStreamDestroy s1"}));
}

TEST_F(CppApi, SetStreamMovesTheFreeAndLetsTheOldStreamGo) {
  Buffer<> buffer(1, Stream());
  TakeCalls();
  buffer.set_stream(cudaStreamLegacy);
  EXPECT_EQ(buffer.stream().get(), cudaStreamLegacy);
  buffer.reset();
  EXPECT_EQ(TakeCalls(), (Calls{"tarnStreamDestroy s1", "tarnFreeAsync b1 legacy"}));
}

TEST_F(CppApi, ABorrowedStreamAndADefaultPoolAreNotDestroyed) {
  const Stream owner;
  TakeCalls();
  Buffer<>(1, owner.get(), default_pool(2)).reset();
  EXPECT_EQ(TakeCalls(), (Calls{"tarnGetDefaultPool 2", "tarnMallocFromPoolAsync 1 p1 s1",
                                "tarnFreeAsync b1 s1"}));
}

TEST_F(CppApi, AStreamThatCannotBeNamedIsDestroyed) {
  FailAfter(1, cudaErrorUnknown, "refused");
  EXPECT_THROW(Stream("name"), Error);
  EXPECT_EQ(TakeCalls().back(), "tarnStreamDestroy s1");
}

TEST_F(CppApi, StreamZeroIsReadAsTheCallingFileReadsIt) {
  for (const auto& [file, stream] : {std::pair(LegacyFile(), std::string("legacy")),
                                     std::pair(PerThreadFile(), std::string("per-thread"))}) {
    fake_c_api::Reset();
    file.use_the_rest();
    EXPECT_EQ(TakeCalls(),
              (Calls{"tarnStreamSetName " + stream + " 'main'", "tarnOpBegin 'step' " + stream,
                     "tarnMallocFromPoolAsync 1 default " + stream, "tarnFreeAsync b1 " + stream,
                     "tarnCallocFromPoolAsync 1 default " + stream, "tarnRecordStream b2 " + stream,
                     "tarnFreeAsync b2 " + stream, "tarnOpEnd " + stream}));
  }
}

TEST_F(CppApi, AFileOfTheOtherModeFreesOnTheOriginalStream) {
  PerThreadFile().destroy_buffer(LegacyFile().make_buffer());
  LegacyFile().destroy_buffer(PerThreadFile().make_buffer());
  EXPECT_EQ(TakeCalls(),
            (Calls{"tarnMallocFromPoolAsync 4 default legacy", "tarnFreeAsync b1 legacy",
                   "tarnMallocFromPoolAsync 4 default per-thread", "tarnFreeAsync b2 per-thread"}));
}

TEST_F(CppApi, AnotherThreadFreesOnAnOrdinaryStream) {
  const Stream stream;
  Buffer<> buffer(1, stream);
  OnAnotherThread([&] { buffer.reset(); });
  EXPECT_EQ(TakeCalls().back(), "tarnFreeKnownAsync b1 s1");
}

// The second thread is likely to get the first one's id.
TEST_F(CppApi, AnotherThreadNeverFreesOnItsOwnPerThreadStream) {
  Buffer<> buffer;
  OnAnotherThread([&] { buffer = Buffer<>(1, cudaStreamPerThread); });
  OnAnotherThread([&] { buffer.reset(); });
  EXPECT_EQ(TakeCalls().back(), "tarnFree b1");
}

TEST_F(CppApi, TheFreeCoversAnotherThreadsRecordedPerThreadStream) {
  Buffer<> buffer(1, cudaStreamLegacy);
  OnAnotherThread([&] { buffer.record_stream(cudaStreamPerThread); });
  buffer.reset();
  EXPECT_EQ(TakeCalls().back(), "tarnFree b1");
}

TEST_F(CppApi, TheAllocatorMeetsTheStandardsRequirements) {
  using Traits = std::allocator_traits<DeviceAllocator<char>>::rebind_traits<double>;
  const Stream stream;
  const Pool pool(0);
  const DeviceAllocator<char> original(stream, pool);
  Traits::allocator_type rebound(original);
  EXPECT_TRUE(rebound == original);
  EXPECT_TRUE(original != DeviceAllocator<char>(stream));
  EXPECT_TRUE(original != DeviceAllocator<char>(nullptr, pool));
  TakeCalls();
  Traits::deallocate(rebound, Traits::allocate(rebound, 3), 3);
  EXPECT_EQ(TakeCalls(), (Calls{"tarnMallocKnownAsync 24 p1 s1", "tarnFreeKnownAsync b1 s1"}));
}

TEST_F(CppApi, APromisedStreamIsKnownEvenIfItIsBorrowed) {
  const Stream owner;
  TakeCalls();
  const StreamRef promised = StreamRef(owner.get()).promised();
  promised.deallocate(promised.allocate(8, Pool(0).get()));
  const Calls calls = TakeCalls();
  EXPECT_EQ(calls.front(), "tarnStreamPromise s1");
  EXPECT_EQ(std::count(calls.begin(), calls.end(), "tarnMallocKnownAsync 8 p1 s1"), 1);
  EXPECT_EQ(std::count(calls.begin(), calls.end(), "tarnFreeKnownAsync b1 s1"), 1);
}

TEST_F(CppApi, AnAllocatorOfAnotherThreadsPerThreadStreamNamesNoStream) {
  DeviceAllocator<char> allocator(cudaStreamPerThread);
  OnAnotherThread([&] {
    EXPECT_TRUE(allocator != DeviceAllocator<char>(cudaStreamPerThread));
    allocator.deallocate(allocator.allocate(1), 1);
  });
  EXPECT_EQ(TakeCalls(), (Calls{"tarnMallocFromPool 1 default", "tarnFree b1"}));
}

TEST_F(CppApi, AnOpKeepsItsStreamAliveUntilItEnds) {
  std::optional<ScopedOp> op(std::in_place, "step", Stream());
  EXPECT_EQ(TakeCalls().back(), "tarnOpBegin 'step' s1");
  op.reset();
  EXPECT_EQ(TakeCalls(), (Calls{"tarnOpEnd s1", "tarnStreamDestroy s1"}));
}

TEST_F(CppApi, APauseKeepsTheContentsUnlessToldOtherwise) {
  const Pool pool(0);
  TakeCalls();
  pool.pause();
  pool.resume();
  pool.pause(PauseMode::kDrop);
  pool.release_host_buffers();
  EXPECT_EQ(TakeCalls(), (Calls{"tarnPoolPause p1 0", "tarnPoolResume p1", "tarnPoolPause p1 1",
                                "tarnPoolReleaseHostBuffers p1"}));
}

TEST_F(CppApi, APoolPassesItsHandle) {
  const Pool pool(0);
  const Buffer<> buffer(1, nullptr, pool);
  TakeCalls();
  EXPECT_EQ(pool.stats().allocations, 1U);
  pool.trim_to(64);
  pool.reset_peaks();
  default_pool().trim_to(0);
  EXPECT_EQ(TakeCalls(), (Calls{"tarnPoolGetStatsSized p1", "tarnPoolTrimTo p1 64",
                                "tarnPoolResetPeaks p1", "tarnPoolTrimTo default 0"}));
}

TEST_F(CppApi, StatisticsAreWholeWhileRowsComeAndGo) {
  EXPECT_TRUE(stream_stats().empty());
  fake_c_api::SetRowCounts({1, 3});
  const std::vector<tarnStreamStats> streams = stream_stats();
  ASSERT_EQ(streams.size(), 3U);
  EXPECT_EQ(streams.back().stream_id, 102U);
  fake_c_api::SetRowCounts({5, 2});
  const std::vector<tarnOpStats> ops = op_stats();
  ASSERT_EQ(ops.size(), 2U);
  EXPECT_EQ(ops.back().stream_id, 101U);
}

TEST_F(CppApi, OnlyThePoolThatWasCreatedIsDestroyed) {
  {
    const Pool cache = Pool::named("cache", 1, "limit=1GiB");
    cache.enable_access(0);
    const Pool found = Pool::find("cache");
    const Buffer<> pinned(8, cudaStreamLegacy, host_pool());
  }
  EXPECT_EQ(TakeCalls(),
            (Calls{"tarnPoolCreateNamed 'cache' 1 'limit=1GiB'", "tarnPoolEnableAccess p1 0",
                   "tarnPoolFind 'cache'", "tarnGetHostPool", "tarnMallocFromPoolAsync 8 p3 legacy",
                   "tarnFreeAsync b1 legacy", "tarnPoolDestroy p1"}));
}

TEST_F(CppApi, BothOfCcclsInterfacesMakeTheSameCalls) {
  const Calls expected = {"tarnMallocFromPoolAsync 8 default per-thread",
                          "tarnFreeAsync b1 per-thread", "tarnMallocFromPool 8 default",
                          "tarnFree b2"};
  test_support::UseCccl30Interface(512);
  EXPECT_EQ(TakeCalls(), expected);
  fake_c_api::Reset();
  test_support::UseNewerCcclInterface(512);
  EXPECT_EQ(TakeCalls(), expected);
}

TEST_F(CppApi, AMemoryResourceRefusesAnAlignmentThatItCannotGive) {
  for (const size_t alignment : {0, 48, 1024}) {
    EXPECT_THROW(test_support::UseNewerCcclInterface(alignment), Error);
  }
  EXPECT_EQ(TakeCalls(), Calls{});
}

TEST_F(CppApi, CubsFreeIsOnTheStreamAndDeviceOfTheAllocation) {
  CachingDeviceAllocator allocator(/*skip_cleanup=*/true);
  void* block = nullptr;
  ASSERT_EQ(allocator.DeviceAllocate(/*device=*/1, &block, 0), cudaSuccess);
  ASSERT_EQ(allocator.DeviceFree(block), cudaSuccess);
  EXPECT_EQ(TakeCalls(),
            (Calls{"cudaSetDevice 1", "tarnMallocFromPoolAsync 1 default legacy", "cudaSetDevice 0",
                   "cudaSetDevice 1", "tarnFreeAsync b1 legacy", "cudaSetDevice 0"}));
}

TEST_F(CppApi, CubsFreeWaitsIfItCannotNameTheStream) {
  CachingDeviceAllocator allocator(/*skip_cleanup=*/true);
  void* block = nullptr;
  ASSERT_EQ(allocator.DeviceAllocate(&block, 8, cudaStreamPerThread), cudaSuccess);
  OnAnotherThread([&] { EXPECT_EQ(allocator.DeviceFree(0, block), cudaSuccess); });
  EXPECT_EQ(allocator.DeviceFree(reinterpret_cast<void*>(7 * 256)), cudaSuccess);
  EXPECT_EQ(TakeCalls(),
            (Calls{"tarnMallocFromPoolAsync 8 default per-thread", "tarnFree b1", "tarnFree b7"}));
}

TEST_F(CppApi, CubsFailuresAreReturnedAndLoseNoBlock) {
  CachingDeviceAllocator allocator(/*skip_cleanup=*/true);
  void* block = &allocator;
  FailAfter(0, cudaErrorMemoryAllocation, "no room");
  EXPECT_EQ(allocator.DeviceAllocate(&block, 8), cudaErrorMemoryAllocation);
  EXPECT_EQ(block, nullptr);
  ASSERT_EQ(allocator.DeviceAllocate(&block, 8), cudaSuccess);
  FailAfter(0, cudaErrorStreamCaptureImplicit, "capturing");
  EXPECT_EQ(allocator.DeviceFree(block), cudaErrorStreamCaptureImplicit);
  TakeCalls();
  EXPECT_EQ(allocator.DeviceFree(block), cudaSuccess);
  EXPECT_EQ(TakeCalls(), Calls{"tarnFreeAsync b1 legacy"});
}

TEST_F(CppApi, CubsCacheIsTrimmedPastItsLimitAndAtTheEnd) {
  std::optional<CachingDeviceAllocator> allocator(std::in_place);
  ASSERT_EQ(allocator->SetMaxCachedBytes(100), cudaSuccess);
  const auto last_call_of_a_pair = [&](size_t bytes) {
    void* block = nullptr;
    EXPECT_EQ(allocator->DeviceAllocate(&block, bytes), cudaSuccess);
    EXPECT_EQ(allocator->DeviceFree(block), cudaSuccess);
    return TakeCalls().back();
  };
  EXPECT_EQ(last_call_of_a_pair(100), "tarnFreeAsync b1 legacy");
  EXPECT_EQ(last_call_of_a_pair(100), "tarnFreeAsync b2 legacy");
  EXPECT_EQ(last_call_of_a_pair(101), "tarnPoolTrimTo p1 100");
  allocator.reset();
  EXPECT_EQ(TakeCalls().back(), "tarnPoolTrimTo p2 0");
}

}  // namespace
}  // namespace tarn
