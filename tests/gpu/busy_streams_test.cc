// Several threads keep several streams busy in a pool so tight that pages keep moving.
#include <array>
#include <chrono>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/gpu/gpu_pool.h"

namespace tarn::test_support {
namespace {

class BusyStreams : public GpuPool {
 protected:
  void RunThread(uint32_t seed) {
    constexpr int kRounds = 1500;
    // Only bounds the run on a slow or shared GPU.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(4);
    std::mt19937 random(seed);
    std::array<cudaStream_t, 3> streams = {NewStream(), NewStream(), cudaStreamPerThread};
    std::array<Slot, 5> slots;

    for (int round = 0; round < kRounds && std::chrono::steady_clock::now() < deadline; ++round) {
      Slot& slot = slots[random() % slots.size()];
      cudaStream_t other = streams[random() % streams.size()];
      // Keeps the device behind the host, so that most frees come before their block's last use.
      work().Delay(std::chrono::microseconds(random() % 400), other);
      Vacate(slot, other, random());

      slot.stream = streams[random() % streams.size()];
      const size_t size = 4 + random() % (random() % 3 == 0 ? kMiB / 4 : 28 * kMiB);
      slot.block = TryAllocate(size, slot.stream, /*zero=*/random() % 8 == 0);

      if (round % 100 == 99) {
        cudaStream_t& doomed = streams[random() % 2];
        for (Slot& user : slots) {
          if (user.stream == doomed) Vacate(user, doomed, 0);
        }
        DestroyStream(doomed);
        doomed = NewStream();
      }
      if (random() % 500 == 0) {
        EXPECT_TARN(tarnPoolTrimTo(pool(), 128 * kMiB));
      }
    }
    for (Slot& slot : slots) Vacate(slot, slot.stream, 0);
  }

 private:
  struct Slot {
    Block block;
    cudaStream_t stream = nullptr;
  };

  Block TryAllocate(size_t size, cudaStream_t stream, bool zero) {
    void* start = nullptr;
    const cudaError_t error = zero ? tarnCallocFromPoolAsync(&start, size, pool(), stream)
                                   : tarnMallocFromPoolAsync(&start, size, pool(), stream);
    // Now and then the threads' live blocks together exceed the limit.
    if (error == cudaErrorMemoryAllocation) return {};
    EXPECT_TARN(error);
    if (zero && start != nullptr) work().CheckBytes(start, size, 0, stream);
    return Adopt(start, size, stream);
  }

  // Frees the slot's block in one of the ways that the API allows.
  void Vacate(Slot& slot, cudaStream_t other, uint64_t choice) {
    const Block block = std::exchange(slot.block, {});
    if (block.start == nullptr) return;
    enum Way : uint8_t { kOnItsOwnStream, kOnTheOther, kAfterADeclaredUse, kWays };
    const uint64_t way = choice % kWays;
    if (way != kOnItsOwnStream) Order(slot.stream, other);
    if (way == kAfterADeclaredUse) {
      EXPECT_TARN(tarnRecordStream(block.start, other));
      Check(block, other);
    }
    Free(block, way == kOnTheOther ? other : slot.stream);
  }
};

TEST_F(BusyStreams, EveryBlockKeepsItsPatternWhilePagesMove) {
  Start("limit=320MiB,timeout=2s");
  std::vector<std::jthread> threads;
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    threads.emplace_back([this, seed] {
      EXPECT_CUDA(cudaSetDevice(0));
      RunThread(seed);
    });
  }
  threads.clear();

  EXPECT_EQ(work().Problems(), "");
  const tarnStats stats = Stats();
  EXPECT_GT(stats.pages_moved, 0U) << "No page moved in " << stats.allocations << " allocations";
  EXPECT_LT(stats.failed_allocations, stats.allocations / 10);
  EXPECT_EQ(stats.live_bytes, 0U);
  RecordProperty("allocations", std::to_string(stats.allocations));
  RecordProperty("pages_moved", std::to_string(stats.pages_moved));
}

}  // namespace
}  // namespace tarn::test_support
