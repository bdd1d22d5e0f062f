// The C API where there is no device: its errors, and what works all the same.
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "tarn/tarn.h"

namespace {

using testing::ExitedWithCode;

class CApi : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    // Hides the devices of a machine that has some.
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    unsetenv("TARN_OPTIONS");
    // Options are read once, so a test of them needs a new process, not a fork of this one.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }
};

testing::AssertionResult FailedForLackOfADevice(cudaError_t code) {
  const std::string message = tarnGetLastErrorMessage();
  const bool known = code == cudaErrorInsufficientDriver || code == cudaErrorNoDevice ||
                     code == cudaErrorStubLibrary;
  const bool explained =
      message.find("driver") != std::string::npos || message.find("device") != std::string::npos;
  return testing::AssertionResult(known && explained) << "code " << code << ": " << message;
}

testing::AssertionResult RefusedNull(cudaError_t code) {
  const std::string message = tarnGetLastErrorMessage();
  const bool explained = message.find("null") != std::string::npos;
  return testing::AssertionResult(code == cudaErrorInvalidValue && explained)
         << "code " << code << ": " << message;
}

// Prints the message, and ends the process with the code as its status.
[[noreturn]] void ExitWith(cudaError_t code) {
  std::fputs(tarnGetLastErrorMessage(), stderr);
  std::exit(code);
}

[[noreturn]] void AllocateTwiceUnder(const char* options) {
  setenv("TARN_OPTIONS", options, 1);
  void* block = nullptr;
  const cudaError_t first = tarnMalloc(&block, 1);
  ExitWith(tarnMallocAsync(&block, 1, nullptr) == first ? first : cudaSuccess);
}

TEST_F(CApi, AllocationFailsClearlyAndGivesNull) {
  int filler = 0;
  int* block = &filler;
  EXPECT_TRUE(FailedForLackOfADevice(tarnMalloc(&block, 4)));
  EXPECT_EQ(block, nullptr);
  block = &filler;
  EXPECT_TRUE(FailedForLackOfADevice(tarnMallocAsync(&block, 4, nullptr)));
  EXPECT_EQ(block, nullptr);
  block = &filler;
  EXPECT_TRUE(FailedForLackOfADevice(tarnCallocAsync(&block, 4, cudaStreamPerThread)));
  EXPECT_EQ(block, nullptr);
}

TEST_F(CApi, PoolsAndStreamsFailClearly) {
  tarnPool_t pool = nullptr;
  cudaStream_t stream = nullptr;
  tarnStats stats;
  EXPECT_TRUE(FailedForLackOfADevice(tarnGetDefaultPool(&pool, 0)));
  EXPECT_TRUE(FailedForLackOfADevice(tarnPoolCreate(&pool, 0, nullptr)));
  EXPECT_TRUE(FailedForLackOfADevice(tarnStreamCreate(&stream, cudaStreamNonBlocking, 0)));
  EXPECT_TRUE(FailedForLackOfADevice(tarnStreamSetName(nullptr, "main")));
  EXPECT_TRUE(FailedForLackOfADevice(tarnGetStats(&stats)));
}

TEST_F(CApi, FreeingAStrangePointerFails) {
  int on_the_stack = 0;
  EXPECT_NE(tarnFree(&on_the_stack), cudaSuccess);
  EXPECT_NE(tarnFreeAsync(&on_the_stack, nullptr), cudaSuccess);
  EXPECT_NE(tarnRecordStream(&on_the_stack, nullptr), cudaSuccess);
}

TEST_F(CApi, CallsWithNothingToDoSucceed) {
  EXPECT_EQ(tarnFreeAsync(nullptr, nullptr), cudaSuccess);
  EXPECT_EQ(tarnTrimTo(0), cudaSuccess);

  auto op = reinterpret_cast<tarnOp_t>(this);
  EXPECT_EQ(tarnOpBegin(&op, "untimed", nullptr), cudaSuccess);
  EXPECT_EQ(op, nullptr);
  EXPECT_EQ(tarnOpEnd(nullptr), cudaSuccess);

  size_t streams = 1;
  size_t ops = 1;
  EXPECT_EQ(tarnGetStreamStats(nullptr, 0, &streams), cudaSuccess);
  EXPECT_EQ(tarnGetOpStats(nullptr, 0, &ops), cudaSuccess);
  EXPECT_EQ(streams + ops, 0U);
}

TEST_F(CApi, NullArgumentsAreRefused) {
  void** const nowhere = nullptr;
  EXPECT_TRUE(RefusedNull(tarnMalloc(nowhere, 1)));
  EXPECT_TRUE(RefusedNull(tarnMallocAsync(nowhere, 1, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnCallocAsync(nowhere, 1, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnMallocFromPool(nowhere, 1, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnMallocFromPoolAsync(nowhere, 1, nullptr, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnCallocFromPoolAsync(nowhere, 1, nullptr, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnGetDefaultPool(nullptr, 0)));
  EXPECT_TRUE(RefusedNull(tarnPoolCreate(nullptr, 0, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnStreamCreate(nullptr, 0, 0)));
  EXPECT_TRUE(RefusedNull(tarnStreamSetName(nullptr, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnGetStats(nullptr)));

  tarnOp_t op = nullptr;
  EXPECT_TRUE(RefusedNull(tarnOpBegin(nullptr, "op", nullptr)));
  EXPECT_TRUE(RefusedNull(tarnOpBegin(&op, nullptr, nullptr)));

  size_t count = 0;
  EXPECT_TRUE(RefusedNull(tarnGetStreamStats(nullptr, 0, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnGetStreamStats(nullptr, 1, &count)));
  EXPECT_TRUE(RefusedNull(tarnGetOpStats(nullptr, 0, nullptr)));
  EXPECT_TRUE(RefusedNull(tarnGetOpStats(nullptr, 1, &count)));
}

TEST_F(CApi, TheMessageBelongsToTheThreadAndOutlastsSuccess) {
  ASSERT_TRUE(RefusedNull(tarnGetStats(nullptr)));
  const std::string message = tarnGetLastErrorMessage();
  std::thread([] {
    EXPECT_STREQ(tarnGetLastErrorMessage(), "");
    void* block = nullptr;
    EXPECT_TRUE(FailedForLackOfADevice(tarnMalloc(&block, 1)));
  }).join();
  EXPECT_EQ(tarnOpEnd(nullptr), cudaSuccess);
  EXPECT_EQ(tarnGetLastErrorMessage(), message);
}

TEST_F(CApi, ConfigureNamesTheKeyOrValueAtFault) {
  const ExitedWithCode refused(cudaErrorInvalidValue);
  EXPECT_EXIT(ExitWith(tarnConfigure("limit=1GiB,colour=red")), refused, "colour");
  EXPECT_EXIT(ExitWith(tarnConfigure("limit=plenty")), refused, "plenty");
  EXPECT_EXIT(ExitWith(tarnConfigure("zero=sometimes")), refused, "sometimes");
  EXPECT_EXIT(ExitWith(tarnConfigure("limit=20GiB,zero=always")), ExitedWithCode(cudaSuccess), "");
}

TEST_F(CApi, BadOptionsInTheEnvironmentFailEveryAllocationByName) {
  const ExitedWithCode refused(cudaErrorInvalidValue);
  EXPECT_EXIT(AllocateTwiceUnder("colour=red"), refused, "TARN_OPTIONS.*colour");
  EXPECT_EXIT(AllocateTwiceUnder("free=later"), refused, "TARN_OPTIONS.*later");
}

}  // namespace
