// The peers that need only the CUDA runtime.
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <cstdint>

#include "bench/gpu/check.h"
#include "bench/gpu/peers.h"

namespace tarn::bench {
namespace {

class RuntimePeer : public Peer {
 public:
  std::string Explain(cudaError_t error) override { return TakeCudaError(error); }
};

class CudaMallocPeer final : public RuntimePeer {
 public:
  cudaError_t Allocate(void** block, size_t size, cudaStream_t /*stream*/) override {
    return cudaMalloc(block, size);
  }
  cudaError_t Free(void* block, size_t /*size*/, cudaStream_t /*stream*/) override {
    return cudaFree(block);
  }
};

class CudaMallocHostPeer final : public RuntimePeer {
 public:
  cudaError_t Allocate(void** block, size_t size, cudaStream_t /*stream*/) override {
    return cudaMallocHost(block, size);
  }
  cudaError_t Free(void* block, size_t /*size*/, cudaStream_t /*stream*/) override {
    return cudaFreeHost(block);
  }
};

// A new pool stands in for the device's own, which would remember earlier trials.
class CudaMallocAsyncPeer final : public RuntimePeer {
 public:
  CudaMallocAsyncPeer() {
    const cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                         .location = {.type = cudaMemLocationTypeDevice, .id = 0}};
    Check(cudaMemPoolCreate(&pool_, &properties), "cudaMemPoolCreate");
    uint64_t threshold = UINT64_MAX;
    Check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold),
          "cudaMemPoolSetAttribute");
    Check(cudaDeviceSetMemPool(0, pool_), "cudaDeviceSetMemPool");
  }
  ~CudaMallocAsyncPeer() override {
    cudaMemPoolTrimTo(pool_, 0);
    cudaMemPoolDestroy(pool_);
  }

  cudaError_t Allocate(void** block, size_t size, cudaStream_t stream) override {
    return cudaMallocAsync(block, size, stream);
  }
  cudaError_t Free(void* block, size_t /*size*/, cudaStream_t stream) override {
    return cudaFreeAsync(block, stream);
  }

 private:
  cudaMemPool_t pool_ = nullptr;
};

class FloorPeer final : public RuntimePeer {
 public:
  explicit FloorPeer(Bytes size) : size_(size) {
    Check(cudaMalloc(&buffer_, size.count()), "cudaMalloc");
  }
  ~FloorPeer() override { cudaFree(buffer_); }

  cudaError_t Allocate(void** block, size_t size, cudaStream_t /*stream*/) override {
    *block = buffer_;
    return size <= size_.count() ? cudaSuccess : cudaErrorMemoryAllocation;
  }
  cudaError_t Free(void* /*block*/, size_t /*size*/, cudaStream_t /*stream*/) override {
    return cudaSuccess;
  }

 private:
  const Bytes size_;
  void* buffer_ = nullptr;
};

template <typename Function>
Function DriverFunction(const char* name) {
  void* function = nullptr;
  Check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableLegacyStream), name);
  return reinterpret_cast<Function>(function);
}

class QueriesPeer final : public RuntimePeer {
 public:
  explicit QueriesPeer(Queries queries) : queries_(queries) {}

  cudaError_t Allocate(void** block, size_t /*size*/, cudaStream_t stream) override {
    *block = this;
    return Ask(stream);
  }
  cudaError_t Free(void* /*block*/, size_t /*size*/, cudaStream_t stream) override {
    return Ask(stream);
  }

 private:
  cudaError_t Ask(cudaStream_t stream) const {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    unsigned long long id = 0;  // NOLINT(google-runtime-int): as in cuda.h.
    CUresult result = is_capturing_(stream, &status);
    if (result == CUDA_SUCCESS && queries_ == Queries::kCaptureAndId) result = get_id_(stream, &id);
    return static_cast<cudaError_t>(result);
  }

  const Queries queries_;
  const PFN_cuStreamIsCapturing_v10000 is_capturing_ =
      DriverFunction<PFN_cuStreamIsCapturing_v10000>("cuStreamIsCapturing");
  const PFN_cuStreamGetId_v12000 get_id_ =
      DriverFunction<PFN_cuStreamGetId_v12000>("cuStreamGetId");
};

}  // namespace

std::unique_ptr<Peer> MakeCudaMalloc() { return std::make_unique<CudaMallocPeer>(); }
std::unique_ptr<Peer> MakeCudaMallocHost() { return std::make_unique<CudaMallocHostPeer>(); }
std::unique_ptr<Peer> MakeCudaMallocAsync() { return std::make_unique<CudaMallocAsyncPeer>(); }
std::unique_ptr<Peer> MakeFloor(Bytes largest_block) {
  return std::make_unique<FloorPeer>(largest_block);
}
std::unique_ptr<Peer> MakeQueries(Queries queries) {
  return std::make_unique<QueriesPeer>(queries);
}

}  // namespace tarn::bench
