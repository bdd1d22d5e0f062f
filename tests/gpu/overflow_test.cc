// Blocks that have overflowed to the host, on a real GPU.
#include <cstdint>
#include <string>
#include <vector>

#include "tests/gpu/gpu_pool.h"

namespace tarn::test_support {
namespace {

using GpuOverflow = GpuPool;

bool IsOnHost(const void* address) {
  tarnPointerInfo info{};
  EXPECT_TARN(tarnPointerGetInfo(address, &info));
  return info.is_on_host != 0;
}

TEST_F(GpuOverflow, KernelsWorkOnItAndTheDeviceComesFirstAgain) {
  for (const char* const backing : kBackings) {
    SCOPED_TRACE(backing);
    Start((std::string("limit=64MiB,overflow=512MiB,") + backing).c_str());
    cudaStream_t s = NewStream();
    const Block on_device = Allocate(60 * kMiB, s);
    const Block on_host = Allocate(300 * kMiB, s);
    EXPECT_TRUE(!IsOnHost(on_device.start) && IsOnHost(on_host.start));
    EXPECT_EQ(Refusal(300 * kMiB, s), cudaErrorMemoryAllocation);
    Free(on_device, s);
    const Block next = Allocate(32 * kMiB, s);
    EXPECT_FALSE(IsOnHost(next.start));
    for (const Block& block : {next, on_host}) Free(block, s);
    EXPECT_TARN(tarnPoolTrimTo(pool(), 0));
    EXPECT_EQ(Stats().overflow_reserved_bytes, 0U);
    EXPECT_GT(Stats().overflow_ns, 0U);
  }
}

TEST_F(GpuOverflow, ABusyBlockGoesToNoOtherStreamAndReusedOnesAreZeroed) {
  Start("limit=0,overflow=256MiB");
  cudaStream_t s = NewStream();
  cudaStream_t other = NewStream();
  Cycle(64 * kMiB, s);
  work().Hold(s);
  const Block busy = Cycle(64 * kMiB, s);
  EXPECT_NE(Cycle(64 * kMiB, other).start, busy.start);
  work().Go();
  void* zeroed = nullptr;
  EXPECT_TARN(tarnCallocFromPoolAsync(&zeroed, busy.size, pool(), s));
  work().CheckBytes(zeroed, busy.size, 0, s);
  EXPECT_TARN(tarnFreeAsync(zeroed, s));
}

TEST_F(GpuOverflow, EveryKindOfCopyWorks) {
  Start("limit=0,overflow=64MiB");
  constexpr size_t kSize = 5 * kMiB;
  void* first = nullptr;
  void* second = nullptr;
  for (void** const block : {&first, &second})
    EXPECT_TARN(tarnMallocFromPool(block, kSize, pool()));
  for (const bool infers : {false, true}) {
    const auto kind = [&](cudaMemcpyKind named) { return infers ? cudaMemcpyDefault : named; };
    const std::vector<uint8_t> sent(kSize, infers ? 3 : 4);
    std::vector<uint8_t> received(kSize);
    EXPECT_CUDA(cudaMemcpy(first, sent.data(), kSize, kind(cudaMemcpyHostToDevice)));
    EXPECT_CUDA(cudaMemcpy(second, first, kSize, kind(cudaMemcpyDeviceToDevice)));
    EXPECT_CUDA(cudaMemcpy(received.data(), second, kSize, kind(cudaMemcpyDeviceToHost)));
    EXPECT_EQ(received, sent);
  }
  for (void* const block : {first, second}) EXPECT_TARN(tarnFree(block));
}

// A copy between two buffers that the driver takes for the host's might not wait for the stream.
TEST_F(GpuOverflow, CopiesKeepTheirPlaceInTheStream) {
  Start("limit=0,overflow=64MiB");
  cudaStream_t s = NewStream();
  const Block from = Allocate(8 * kMiB, s);
  const Block to = Allocate(8 * kMiB, s);
  uint32_t seed = 1000;
  for (const cudaMemcpyKind kind : {cudaMemcpyDeviceToDevice, cudaMemcpyDefault}) {
    work().Delay(std::chrono::milliseconds(50), s);
    work().Write(from.start, from.size, ++seed, s);
    EXPECT_CUDA(cudaMemcpyAsync(to.start, from.start, from.size, kind, s));
    work().Check(to.start, to.size, seed, s);
  }
  for (const Block& block : {from, to}) Free({block.start, block.size, seed}, s);
}

TEST_F(GpuOverflow, ACopyFromPageableMemoryWaitsForTheBlocksEarlierUse) {
  Start("limit=0,overflow=64MiB");
  cudaStream_t s = NewStream();
  Cycle(kMiB, s);
  work().Delay(std::chrono::milliseconds(50), s);
  const Block earlier = Cycle(kMiB, s);
  void* reused = nullptr;
  EXPECT_TARN(tarnMallocFromPoolAsync(&reused, kMiB, pool(), s));
  EXPECT_EQ(reused, earlier.start);
  const std::vector<uint8_t> sent(kMiB, 9);
  EXPECT_CUDA(cudaMemcpyAsync(reused, sent.data(), kMiB, cudaMemcpyHostToDevice, s));
  work().CheckBytes(reused, kMiB, 9, s);
  EXPECT_TARN(tarnFreeAsync(reused, s));
}

TEST_F(GpuOverflow, ACaptureOverflowsAndItsGraphRuns) {
  Start("limit=0,overflow=256MiB");
  cudaStream_t s = NewStream();
  EXPECT_CUDA(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
  const Block temporary = Allocate(50 * kMiB, s);
  const Block copy = Allocate(temporary.size, s);
  EXPECT_CUDA(cudaMemcpyAsync(copy.start, temporary.start, copy.size, cudaMemcpyDeviceToDevice, s));
  Free({copy.start, copy.size, temporary.seed}, s);
  Free(temporary, s);
  cudaGraphExec_t graph = EndCapture(s);
  const Block other = Allocate(100 * kMiB, s);
  EXPECT_NE(other.start, temporary.start);
  for (int i = 0; i < 3; ++i) EXPECT_CUDA(cudaGraphLaunch(graph, s));
  Free(other, s);
  EXPECT_CUDA(cudaGraphExecDestroy(graph));
}

TEST_F(GpuOverflow, APoolOnTheHostTakesNoneOfTheDevice) {
  Start("place=host");
  cudaStream_t s = NewStream();
  const size_t free_before = FreeOnDevice();
  const Block block = Allocate(1024 * kMiB, s);
  EXPECT_TRUE(IsOnHost(block.start));
  EXPECT_LT(free_before, FreeOnDevice() + 64 * kMiB);
  Free(block, s);
}

}  // namespace
}  // namespace tarn::test_support
