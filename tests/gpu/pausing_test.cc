// Pausing and resuming a pool, on a real GPU.
#include <string>
#include <vector>

#include "tests/gpu/gpu_pool.h"

namespace tarn::test_support {
namespace {

using GpuPausing = GpuPool;

TEST_F(GpuPausing, MemoryGoesBackAndContentsReturn) {
  for (const char* const options : {"backing=mapped", "debug=1"}) {
    SCOPED_TRACE(options);
    Start(options);
    cudaStream_t s = NewStream();
    const Block freed = Allocate(64 * kMiB, s);
    Retire(freed, s);
    work().Delay(std::chrono::milliseconds(20), s);
    const std::vector blocks = {Allocate(1000, s), Allocate(3 * kMiB, s), Allocate(600 * kMiB, s)};
    const size_t reserved = Stats().reserved_bytes;
    const size_t free_before = FreeOnDevice();
    EXPECT_TARN(tarnPoolPause(pool(), tarnPauseKeep));
    EXPECT_GE(FreeOnDevice(), free_before + reserved / 100 * 99);
    EXPECT_EQ(Stats().reserved_bytes, 0U);
    EXPECT_EQ(Stats().host_copy_bytes, Stats().allocated_bytes);
    EXPECT_EQ(Refusal(1000, s), cudaErrorNotPermitted);
    EXPECT_TARN(tarnFreeAsync(freed.start, s));
    ASSERT_EQ(tarnPoolResume(pool()), cudaSuccess) << tarnGetLastErrorMessage();
    for (const Block& block : blocks) Free(block, s);
    EXPECT_TARN(tarnCheckGuards());
    EXPECT_TARN(tarnPoolReleaseHostBuffers(pool()));
    EXPECT_EQ(Stats().host_buffer_bytes, 0U);
  }
}

TEST_F(GpuPausing, AGraphThatUsesAViewRunsOverManyCycles) {
  Start("limit=128MiB");
  cudaStream_t s = NewStream();
  std::vector<Block> holes;
  std::vector<Block> blocks;
  for (int i = 0; i < 4; ++i) {
    holes.push_back(Allocate(21 * kMiB, s));
    blocks.push_back(Allocate(9 * kMiB, s));
  }
  for (const Block& hole : holes) Free(hole, s);
  blocks.push_back(Allocate(60 * kMiB, s));
  EXPECT_GT(Stats().pages_moved, 0U);
  EXPECT_TARN(tarnPoolTrimTo(pool(), 0));

  EXPECT_CUDA(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
  Cycle(kMiB, s);
  EXPECT_EQ(tarnPoolPause(pool(), tarnPauseKeep), cudaErrorStreamCaptureUnsupported);
  for (const Block& block : blocks) Check(block, s);
  cudaGraphExec_t graph = EndCapture(s);

  tarnStats first{};
  for (int cycle = 0; cycle < 100; ++cycle) {
    EXPECT_TARN(tarnPoolPause(pool(), tarnPauseKeep));
    ASSERT_EQ(tarnPoolResume(pool()), cudaSuccess) << tarnGetLastErrorMessage();
    EXPECT_CUDA(cudaGraphLaunch(graph, s));
    if (cycle == 0) first = Stats();
  }
  EXPECT_EQ(Stats().reserved_bytes, first.reserved_bytes);
  EXPECT_EQ(Stats().host_buffer_bytes, first.host_buffer_bytes);
  EXPECT_CUDA(cudaGraphExecDestroy(graph));
  for (const Block& block : blocks) Free(block, s);
}

TEST_F(GpuPausing, DroppedBlocksAreUsableAgain) {
  Start();
  cudaStream_t s = NewStream();
  const Block block = Allocate(8192 * kMiB, s);
  Retire(block, s);
  EXPECT_TARN(tarnPoolPause(pool(), tarnPauseDrop));
  EXPECT_EQ(Stats().reserved_bytes + Stats().host_buffer_bytes, 0U);
  ASSERT_EQ(tarnPoolResume(pool()), cudaSuccess) << tarnGetLastErrorMessage();
  Free(Adopt(block.start, block.size, s), s);
}

TEST_F(GpuPausing, AResumeThatDoesNotFitWorksLater) {
  Start();
  cudaStream_t s = NewStream();
  const Block block = Allocate(512 * kMiB, s);
  EXPECT_TARN(tarnPoolPause(pool(), tarnPauseKeep));
  EXPECT_TARN(tarnTrimTo(0));
  void* rival = nullptr;
  EXPECT_CUDA(cudaMalloc(&rival, FreeOnDevice() - 256 * kMiB));
  EXPECT_EQ(tarnPoolResume(pool()), cudaErrorMemoryAllocation);
  EXPECT_NE(std::string(tarnGetLastErrorMessage()).find("What would help"), std::string::npos);
  EXPECT_EQ(Stats().host_copy_bytes, block.size);
  EXPECT_CUDA(cudaFree(rival));
  ASSERT_EQ(tarnPoolResume(pool()), cudaSuccess) << tarnGetLastErrorMessage();
  Free(block, s);
}

}  // namespace
}  // namespace tarn::test_support
