// Memory that changes streams behind a wait on the device, or under PyTorch's rule.
#include <tarn/adapter.h>
#include <tarn/tensors.h>

#include <array>
#include <chrono>
#include <random>
#include <thread>

#include "tests/gpu/gpu_pool.h"

namespace tarn::test_support {
namespace {

using namespace std::chrono_literals;

class Handover : public GpuPool {
 protected:
  Block AllocateTensor(size_t size, cudaStream_t stream) {
    void* start = nullptr;
    EXPECT_TARN(tarnTensorMalloc(&start, size, pool(), stream, {}));
    return Adopt(start, size, stream);
  }
  // The check comes late, so that it sees what any new owner that came too early has written.
  void DropWhileInUse(const Block& block, cudaStream_t owner, cudaStream_t reader) {
    Order(owner, reader);
    work().Delay(2ms, reader);
    Retire(block, reader);
    tarnTensor tensor{};
    const auto copy = [](const tarnTensor* found, void* to) {
      *static_cast<tarnTensor*>(to) = *found;
    };
    EXPECT_EQ(tarnTensorAt(block.start, copy, &tensor), 1);
    EXPECT_EQ(tensor.size, block.size);
    EXPECT_EQ(tensor.stream, owner);
    EXPECT_EQ(tarnTensorDrop(block.start, {}), tarnDropFreed);
  }
};

TEST_F(Handover, StreamsInATightPoolSoonWaitOnTheDeviceAndStayInOrder) {
  // The larger requests take all the free memory, and the smaller ones the oldest frees.
  for (const size_t most : {200 * kMiB, 40 * kMiB}) {
    Start("limit=300MiB");
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
    std::array<cudaStream_t, 12> streams{};
    for (cudaStream_t& stream : streams) stream = NewStream();
    for (int request = 0; request < 300; ++request) {
      cudaStream_t stream = streams[random() % streams.size()];
      const Block first = Allocate(most / 4 + random() % (most / 4), stream);
      const Block second = Allocate(most / 2 + random() % (most / 4), stream);
      work().Delay(2ms, stream);
      Free(first, stream);
      Free(second, stream);
    }
    EXPECT_EQ(work().Problems(), "");
    EXPECT_LE(Stats().waits, 30U);
  }
}

TEST_F(Handover, ADroppedBlockPassesOnOnlyBehindEveryStream) {
  Start("limit=128MiB");
  const std::array streams = {NewStream(), NewStream(), NewStream()};
  cudaStream_t reader = NewStream();
  for (size_t request = 0; request < 60; ++request) {
    cudaStream_t owner = streams[request % streams.size()];
    DropWhileInUse(AllocateTensor(100 * kMiB, owner), owner, reader);
  }
  EXPECT_EQ(work().Problems(), "");
  EXPECT_LE(Stats().waits, 30U);
}

TEST_F(Handover, APromisedStreamHitsWithNoContextAndStillServesAnAnnouncedCapture) {
  Start();
  cudaStream_t stream = NewStream();
  tarnKnownStream legacy{};
  tarnKnownStream created{};
  EXPECT_TARN(tarnStreamPromise(&legacy, nullptr));
  EXPECT_TARN(tarnStreamPromise(&created, stream));
  void* const cached = Cycle(kMiB, nullptr).start;
  std::thread([&] {
    EXPECT_EQ(tarnTensorTryMalloc(kMiB, pool(), legacy), cached);
    tarnBlock block{};
    EXPECT_EQ(tarnBlockAround(static_cast<char*>(cached) + 9, &block), 1);
    EXPECT_EQ(block.ptr, cached);
    EXPECT_EQ(tarnTensorDrop(cached, {}), tarnDropFreed);
    EXPECT_EQ(tarnTensorDrop(cached, {}), tarnDropNone);
  }).join();

  Cycle(kMiB, stream);
  EXPECT_TARN(tarnWillCapture());
  EXPECT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  void* start = nullptr;
  EXPECT_TARN(tarnMallocKnownAsync(&start, kMiB, pool(), created));
  Retire(Adopt(start, kMiB, stream), stream);
  EXPECT_TARN(tarnFreeKnownAsync(start, created));
  cudaGraphExec_t graph = EndCapture(stream);
  EXPECT_TARN(tarnDidCapture());
  EXPECT_EQ(Stats().graph_bytes, kMiB);
  EXPECT_CUDA(cudaGraphLaunch(graph, stream));
  EXPECT_CUDA(cudaGraphExecDestroy(graph));
}

}  // namespace
}  // namespace tarn::test_support
