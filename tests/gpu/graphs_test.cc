// Captures and graphs, on a real GPU.
#include <cstdlib>
#include <string>
#include <thread>

#include "tests/gpu/gpu_pool.h"
#include "tests/support/child.h"

namespace tarn::test_support {
namespace {

constexpr cudaStreamCaptureMode kModes[] = {
    cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed};

using GpuGraphs = GpuPool;

TEST_F(GpuGraphs, BlocksFreedOnAForkStayWithTheGraphInEveryModeAndBacking) {
  for (const char* const options : kBackings) {
    for (const cudaStreamCaptureMode mode : kModes) {
      SCOPED_TRACE(std::string(options) + ", mode " + std::to_string(mode));
      Start(options);
      cudaStream_t s0 = NewStream();
      cudaStream_t s1 = NewStream();
      void* before = nullptr;
      EXPECT_TARN(tarnMallocFromPoolAsync(&before, 40 * kMiB, pool(), s1));
      EXPECT_CUDA(cudaStreamBeginCapture(s0, mode));
      Order(s0, s1);
      Cycle(40 * kMiB, s1);
      Free(Adopt(before, 40 * kMiB, s1), s1);
      Cycle(40 * kMiB, s0);
      Order(s1, s0);
      cudaGraphExec_t graph = EndCapture(s0);

      EXPECT_TARN(tarnPoolTrimTo(pool(), 0));
      const std::array later = {Allocate(40 * kMiB, s1), Allocate(40 * kMiB, s1),
                                Allocate(40 * kMiB, s1)};
      EXPECT_CUDA(cudaGraphLaunch(graph, s1));
      EXPECT_GE(Stats().graph_bytes, 120 * kMiB);
      EXPECT_CUDA(cudaGraphExecDestroy(graph));
      for (const Block& block : later) Free(block, s1);
    }
  }
}

TEST_F(GpuGraphs, AnotherThreadAllocatesFreesTrimsAndRunsOutMeanwhile) {
  for (const cudaStreamCaptureMode mode : kModes) {
    Start("limit=1GiB,timeout=200ms");
    cudaStream_t s = NewStream();
    cudaStream_t other = NewStream();
    void* cached = nullptr;
    EXPECT_TARN(tarnMallocFromPool(&cached, 600 * kMiB, pool()));
    EXPECT_TARN(tarnFree(cached));
    EXPECT_CUDA(cudaStreamBeginCapture(s, mode));
    const Block first = Cycle(800 * kMiB, s);
    std::thread([&] {
      Cycle(40 * kMiB, other);
      void* block = nullptr;
      EXPECT_TARN(tarnMallocFromPool(&block, 16 * kMiB, pool()));
      EXPECT_TARN(tarnFree(block));
      EXPECT_TARN(tarnMallocHost(&block, kMiB));
      EXPECT_TARN(tarnFreeHost(block));
      EXPECT_TARN(tarnTrimTo(0));
      EXPECT_EQ(Refusal(800 * kMiB, other), cudaErrorMemoryAllocation);
    }).join();
    EXPECT_EQ(Cycle(800 * kMiB, s).start, first.start);
    cudaGraphExec_t graph = EndCapture(s);
    EXPECT_CUDA(cudaGraphLaunch(graph, other));
    EXPECT_CUDA(cudaGraphExecDestroy(graph));
  }
}

TEST_F(GpuGraphs, TheProcesssFirstCallMayBeInACapture) {
  InChildProcess([&] {
    cudaStream_t s = NewStream();
    EXPECT_CUDA(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
    void* block = nullptr;
    EXPECT_TARN(tarnCallocAsync(&block, 8 * kMiB, s));
    work().CheckBytes(block, 8 * kMiB, 0, s);
    Free(Adopt(block, 8 * kMiB, s), s);
    cudaGraphExec_t graph = EndCapture(s);
    for (int i = 0; i < 2; ++i) EXPECT_CUDA(cudaGraphLaunch(graph, s));
    EXPECT_EQ(work().Problems(), "");
  });
}

TEST_F(GpuGraphs, ALaunchInFlightKeepsTheMemoryOfADestroyedGraph) {
  Start();
  cudaStream_t s = NewStream();
  cudaStream_t other = NewStream();
  EXPECT_CUDA(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
  Cycle(40 * kMiB, s);
  cudaGraphExec_t graph = EndCapture(s);
  work().Hold(s);
  EXPECT_CUDA(cudaGraphLaunch(graph, s));
  EXPECT_CUDA(cudaGraphExecDestroy(graph));
  EXPECT_EQ(Stats().graph_bytes, 40 * kMiB);
  const Block x = Allocate(40 * kMiB, other);
  EXPECT_CUDA(cudaStreamSynchronize(other));
  work().Go();
  Order(s, other);
  Free(x, other);
}

TEST_F(GpuGraphs, AFailedCaptureGivesItsMemoryBack) {
  Start();
  cudaStream_t s = NewStream();
  EXPECT_CUDA(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
  Cycle(40 * kMiB, s);
  void* block = nullptr;
  EXPECT_TARN(tarnMallocFromPoolAsync(&block, 8 * kMiB, pool(), s));
  EXPECT_NE(cudaStreamSynchronize(s), cudaSuccess);
  EXPECT_EQ(Refusal(kMiB, s), cudaErrorStreamCaptureInvalidated);
  EXPECT_TARN(tarnFreeAsync(block, s));
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(s, &graph), cudaErrorStreamCaptureInvalidated);
  ExpectGraphMemoryReturns();
  EXPECT_TARN(tarnPoolTrimTo(pool(), 0));
  EXPECT_EQ(Stats().reserved_bytes, 0U);
}

TEST_F(GpuGraphs, ThoseOfASharedPoolReuseEachOthersBlocks) {
  Start("graphs=shared");
  cudaStream_t s = NewStream();
  std::array<cudaGraphExec_t, 3> graphs{};
  for (cudaGraphExec_t& graph : graphs) {
    EXPECT_CUDA(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
    EXPECT_TARN(tarnCaptureUsePool(s, pool()));
    void* block = nullptr;
    EXPECT_TARN(tarnMallocAsync(&block, 40 * kMiB, s));
    Free(Adopt(block, 40 * kMiB, s), s);
    graph = EndCapture(s);
  }
  EXPECT_EQ(Stats().graph_bytes, 40 * kMiB);
  for (cudaGraphExec_t graph : graphs) {
    const Block x = Allocate(40 * kMiB, s);
    EXPECT_CUDA(cudaGraphLaunch(graph, s));
    EXPECT_CUDA(cudaGraphExecDestroy(graph));
    Free(x, s);
  }
}

}  // namespace
}  // namespace tarn::test_support
