#include <tarn/tarn.h>

#include <stdexcept>

#include "bench/gpu/peers.h"

namespace tarn::bench {
namespace {

class TarnPeer final : public Peer {
 public:
  TarnPeer() { Require(tarnPoolCreate(&pool_, 0, nullptr)); }
  ~TarnPeer() override { tarnPoolDestroy(pool_); }

  cudaError_t Allocate(void** block, size_t size, cudaStream_t stream) override {
    return tarnMallocFromPoolAsync(block, size, pool_, stream);
  }
  cudaError_t Free(void* block, cudaStream_t stream) override {
    return tarnFreeAsync(block, stream);
  }
  std::string Explain(cudaError_t /*error*/) override { return tarnGetLastErrorMessage(); }

  Figures Counts() override {
    tarnStats stats;
    Require(tarnPoolGetStats(pool_, &stats));
    return {{"pages_created", stats.pages_created},
            {"pages_moved", stats.pages_moved},
            {"pages_released", stats.pages_released},
            {"misses", stats.allocations - stats.cache_hits},
            {"fences", stats.fences},
            {"waits", stats.waits},
            {"driver_ms", stats.driver_ns / 1e6}};
  }

 private:
  static void Require(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(tarnGetLastErrorMessage());
  }

  tarnPool_t pool_ = nullptr;
};

}  // namespace

std::unique_ptr<Peer> MakeTarn() { return std::make_unique<TarnPeer>(); }

}  // namespace tarn::bench
