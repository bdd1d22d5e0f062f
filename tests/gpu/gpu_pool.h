// The fixture of the tests that use the C API on a real GPU.
#ifndef TARN_TESTS_GPU_GPU_POOL_H_
#define TARN_TESTS_GPU_GPU_POOL_H_

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>
#include <tarn/tarn.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "tests/support/device/device_work.h"
#include "tests/support/gpu.h"

#define EXPECT_TARN(call) EXPECT_EQ(call, cudaSuccess) << tarnGetLastErrorMessage()
#define EXPECT_CUDA(call) EXPECT_EQ(call, cudaSuccess)

namespace tarn::test_support {

inline constexpr size_t kMiB = size_t{1} << 20;
inline constexpr const char* kBackings[] = {"backing=mapped", "moves=off", "backing=plain",
                                            "backing=separate", "debug=1"};

inline size_t FreeOnDevice() {
  size_t free = 0;
  size_t total = 0;
  EXPECT_CUDA(cudaMemGetInfo(&free, &total));
  return free;
}

// A block that holds the pattern of `seed`. Null if its allocation failed.
struct Block {
  void* start = nullptr;
  size_t size = 0;
  uint32_t seed = 0;
};

// Gives each test a pool of its own. Every block gets a pattern when it is allocated and is checked
// when it is freed, and any wrong word fails the test. Thread-safe between Start and the end.
class GpuPool : public testing::Test {
 protected:
  void SetUp() override {
    TARN_SKIP_WITHOUT_GPU();
    work_.emplace();
    ASSERT_EQ(work().Problems(), "");
  }

  void TearDown() override { End(); }

  // Ends the previous pool, if any.
  void Start(const char* options = nullptr) {
    End();
    EXPECT_TARN(tarnPoolCreate(&pool_, 0, options));
  }

  DeviceWork& work() { return *work_; }
  tarnPool_t pool() const { return pool_; }

  tarnStats Stats() const {
    tarnStats stats{};
    EXPECT_TARN(tarnPoolGetStats(pool_, &stats));
    return stats;
  }

  cudaStream_t NewStream() {
    cudaStream_t stream = nullptr;
    EXPECT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    const std::lock_guard lock(mutex_);
    streams_.insert(stream);
    return stream;
  }

  // Behind Tarn's back, as most programs do.
  void DestroyStream(cudaStream_t stream) {
    const std::lock_guard lock(mutex_);
    streams_.erase(stream);
    EXPECT_CUDA(cudaStreamDestroy(stream));
  }

  static void Order(cudaStream_t earlier, cudaStream_t later) {
    cudaEvent_t event = nullptr;
    EXPECT_CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    EXPECT_CUDA(cudaEventRecord(event, earlier));
    EXPECT_CUDA(cudaStreamWaitEvent(later, event));
    EXPECT_CUDA(cudaEventDestroy(event));
  }

  // Writes a new pattern to memory that the test has allocated itself.
  Block Adopt(void* start, size_t size, cudaStream_t stream) {
    if (start == nullptr) return {};
    const Block block{start, size, ++seeds_};
    work().Write(start, size, block.seed, stream);
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(live_.insert(start).second) << start << " was handed out twice";
    return block;
  }

  Block Allocate(size_t size, cudaStream_t stream) {
    void* start = nullptr;
    EXPECT_TARN(tarnMallocFromPoolAsync(&start, size, pool_, stream));
    return Adopt(start, size, stream);
  }

  void Check(const Block& block, cudaStream_t stream) {
    if (block.start != nullptr) work().Check(block.start, block.size, block.seed, stream);
  }

  // Checks the block for the last time. The caller then frees it.
  void Retire(const Block& block, cudaStream_t stream) {
    Check(block, stream);
    const std::lock_guard lock(mutex_);
    live_.erase(block.start);
  }

  void Free(const Block& block, cudaStream_t stream) {
    Retire(block, stream);
    EXPECT_TARN(tarnFreeAsync(block.start, stream));
  }

  Block Cycle(size_t size, cudaStream_t stream) {
    const Block block = Allocate(size, stream);
    Free(block, stream);
    return block;
  }

  cudaError_t Refusal(size_t size, cudaStream_t stream) {
    void* start = nullptr;
    const cudaError_t error = tarnMallocFromPoolAsync(&start, size, pool(), stream);
    Adopt(start, size, stream);
    return error;
  }

  // Gives an executable, which is all that is left of the graph, or null.
  static cudaGraphExec_t EndCapture(cudaStream_t stream) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    EXPECT_CUDA(cudaStreamEndCapture(stream, &graph));
    if (graph == nullptr) return nullptr;
    EXPECT_CUDA(cudaGraphInstantiate(&executable, graph, 0));
    EXPECT_CUDA(cudaGraphDestroy(graph));
    return executable;
  }

  // Waits for the device, and for CUDA to say, on a thread of its own, that graphs are gone.
  void ExpectGraphMemoryReturns() {
    EXPECT_EQ(work().Problems(), "");
    for (int i = 0; i < 2000 && Stats().graph_bytes != 0; ++i) {
      EXPECT_TARN(tarnPoolTrimTo(pool_, 0));
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    EXPECT_EQ(Stats().graph_bytes, 0U);
  }

 private:
  void End() {
    if (pool_ == nullptr) return;
    ExpectGraphMemoryReturns();
    const tarnStats stats = Stats();
    EXPECT_EQ(stats.reserved_bytes + stats.paused_bytes,
              stats.allocated_bytes + stats.pending_bytes + stats.cached_bytes + stats.graph_bytes);
    EXPECT_LE(stats.peak_reserved_bytes, stats.limit_bytes);
    EXPECT_EQ(stats.allocations - stats.frees, live_.size());
    EXPECT_EQ(stats.overflow_bytes, 0U);

    for (void* const start : live_) EXPECT_TARN(tarnFree(start));
    for (const auto& stream : streams_) EXPECT_CUDA(cudaStreamDestroy(stream));
    EXPECT_TARN(tarnPoolDestroy(pool_));
    live_.clear();
    streams_.clear();
    pool_ = nullptr;
  }

  std::optional<DeviceWork> work_;
  tarnPool_t pool_ = nullptr;
  std::atomic<uint32_t> seeds_{0};
  std::mutex mutex_;  // Guards the two sets.
  std::set<void*> live_;
  std::set<cudaStream_t> streams_;
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_GPU_GPU_POOL_H_
