#include <tarn/tarn.hpp>
#include <vector>

#include "bench/gpu/peers.h"

namespace tarn::bench {
namespace {

class TarnPeer : public Peer {
 public:
  explicit TarnPeer(Pool pool) : pool_(std::move(pool)) {}

  std::string Explain(cudaError_t /*error*/) override { return tarnGetLastErrorMessage(); }

  Figures Counts() override {
    const tarnStats stats = pool_.stats();
    return {{"pages_created", stats.pages_created},
            {"pages_moved", stats.pages_moved},
            {"pages_released", stats.pages_released},
            {"misses", stats.allocations - stats.cache_hits},
            {"fences", stats.fences},
            {"waits", stats.waits},
            {"driver_ms", stats.driver_ns / 1e6}};
  }

 protected:
  tarnPool_t pool() const { return pool_.get(); }

 private:
  Pool pool_;
};

class PlainHandlePeer final : public TarnPeer {
 public:
  PlainHandlePeer() : TarnPeer(Pool(0)) {}

  cudaError_t Allocate(void** block, size_t size, cudaStream_t stream) override {
    return tarnMallocFromPoolAsync(block, size, pool(), stream);
  }
  cudaError_t Free(void* block, size_t /*size*/, cudaStream_t stream) override {
    return tarnFreeAsync(block, stream);
  }
  cudaError_t AllocateZeroed(void** block, size_t size, cudaStream_t stream) override {
    return tarnCallocFromPoolAsync(block, size, pool(), stream);
  }
};

class OwnStreamPeer final : public TarnPeer {
 public:
  OwnStreamPeer() : TarnPeer(Pool(0)) {}

  cudaError_t Allocate(void** block, size_t size, cudaStream_t /*stream*/) override {
    *block = stream_.allocate(size, pool());
    return cudaSuccess;
  }
  cudaError_t Free(void* block, size_t /*size*/, cudaStream_t /*stream*/) override {
    stream_.deallocate(block);
    return cudaSuccess;
  }

 private:
  Stream stream_;
};

class PromisedPeer final : public TarnPeer {
 public:
  PromisedPeer() : TarnPeer(Pool(0)) {}

  cudaError_t Allocate(void** block, size_t size, cudaStream_t stream) override {
    return tarnMallocKnownAsync(block, size, pool(), Promised(stream));
  }
  cudaError_t Free(void* block, size_t /*size*/, cudaStream_t stream) override {
    return tarnFreeKnownAsync(block, Promised(stream));
  }

 private:
  // A program would keep what the promise returns. Here the search counts against Tarn.
  tarnKnownStream Promised(cudaStream_t stream) {
    for (const tarnKnownStream& known : streams_) {
      if (known.handle == stream) return known;
    }
    return Promise(stream);
  }
  [[gnu::noinline]] tarnKnownStream Promise(cudaStream_t stream) {
    tarnKnownStream known{};
    check(tarnStreamPromise(&known, stream));
    return streams_.emplace_back(known);
  }

  std::vector<tarnKnownStream> streams_;
};

class PinnedPeer final : public TarnPeer {
 public:
  explicit PinnedPeer(PinnedFree free) : TarnPeer(host_pool()), free_(free) {}
  ~PinnedPeer() override { tarnPoolTrimTo(pool(), 0); }

  cudaError_t Allocate(void** block, size_t size, cudaStream_t stream) override {
    return free_ == PinnedFree::kWaits ? tarnMallocHost(block, size)
                                       : tarnMallocHostAsync(block, size, stream);
  }
  cudaError_t Free(void* block, size_t /*size*/, cudaStream_t stream) override {
    return free_ == PinnedFree::kWaits ? tarnFreeHost(block) : tarnFreeHostAsync(block, stream);
  }

 private:
  const PinnedFree free_;
};

}  // namespace

std::unique_ptr<Peer> MakeTarn() { return std::make_unique<PlainHandlePeer>(); }
std::unique_ptr<Peer> MakeTarnOnItsStream() { return std::make_unique<OwnStreamPeer>(); }
std::unique_ptr<Peer> MakeTarnOnPromisedStreams() { return std::make_unique<PromisedPeer>(); }
std::unique_ptr<Peer> MakeTarnPinned(PinnedFree free) { return std::make_unique<PinnedPeer>(free); }

}  // namespace tarn::bench
