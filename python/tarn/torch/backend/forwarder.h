// An allocator that passes every call to PyTorch's native one, for subclasses to override in part.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_FORWARDER_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_FORWARDER_H_

#include <functional>
#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "torch_api.h"

namespace tarn::pytorch {

class Forwarder : public Allocator {
 public:
  explicit Forwarder(CUDAAllocator& native) : native_(native) {}

  std::string name() override { return native_.name(); }
  void init(int device_count) override { native_.init(device_count); }
  bool initialized() override { return native_.initialized(); }
  void enable(bool value) override { native_.enable(value); }
  bool isEnabled() const override { return native_.isEnabled(); }

  c10::DataPtr allocate(size_t size) override { return native_.allocate(size); }
  void* raw_alloc(size_t size) override { return native_.raw_alloc(size); }
  void* raw_alloc_with_stream(size_t size, cudaStream_t stream) override {
    return native_.raw_alloc_with_stream(size, stream);
  }
  void raw_delete(void* ptr) override { native_.raw_delete(ptr); }
  using CUDAAllocator::recordStream;
  void recordStream(const c10::DataPtr& ptr, c10::cuda::CUDAStream stream) override {
    native_.recordStream(ptr, stream);
  }
  void* getBaseAllocation(void* ptr, size_t* size) override {
    return native_.getBaseAllocation(ptr, size);
  }
  void copy_data(void* to, const void* from, size_t size) const override {
    native_.copy_data(to, from, size);
  }

  void emptyCache(MempoolId_t pool) override { native_.emptyCache(pool); }
  void cacheInfo(DeviceIndex device, size_t* largest) override {
    native_.cacheInfo(device, largest);
  }
  double getMemoryFraction(DeviceIndex device) override {
    return native_.getMemoryFraction(device);
  }
  void setMemoryFraction(double fraction, DeviceIndex device) override {
    native_.setMemoryFraction(fraction, device);
  }
  caching::DeviceStats getDeviceStats(DeviceIndex device) override {
    return native_.getDeviceStats(device);
  }
  void resetAccumulatedStats(DeviceIndex device) override { native_.resetAccumulatedStats(device); }
  void resetPeakStats(DeviceIndex device) override { native_.resetPeakStats(device); }

  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool,
                          std::shared_ptr<CUDAAllocator> source) override {
    RetainPool(native_, device, pool, source);
  }
  void beginAllocateToPool(DeviceIndex device, MempoolId_t pool,
                           std::function<bool(cudaStream_t)> filter) override {
    native_.beginAllocateToPool(device, pool, std::move(filter));
  }
  void endAllocateToPool(DeviceIndex device, MempoolId_t pool) override {
    native_.endAllocateToPool(device, pool);
  }
  void releasePool(DeviceIndex device, MempoolId_t pool) override {
    native_.releasePool(device, pool);
  }
  int getPoolUseCount(DeviceIndex device, MempoolId_t pool) override {
    return native_.getPoolUseCount(device, pool);
  }
  bool checkPoolLiveAllocations(DeviceIndex device, MempoolId_t pool,
                                const std::unordered_set<void*>& expected) override {
    return native_.checkPoolLiveAllocations(device, pool, expected);
  }
  std::shared_ptr<caching::AllocatorState> getCheckpointState(DeviceIndex device,
                                                              MempoolId_t pool) override {
    return native_.getCheckpointState(device, pool);
  }
  caching::CheckpointDelta setCheckpointPoolState(
      DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) override {
    return native_.setCheckpointPoolState(device, std::move(state));
  }

  caching::SnapshotInfo snapshot(MempoolId_t pool, bool include_traces) override {
    return Snapshot(native_, pool, include_traces);
  }
  bool isHistoryEnabled() override { return native_.isHistoryEnabled(); }
  void recordHistory(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                     caching::RecordContext when, bool clear,
                     [[maybe_unused]] const std::vector<std::string>& skipped) override {
#if TARN_TORCH_SINCE(11)
    native_.recordHistory(enabled, gather, most_entries, when, clear, skipped);
#else
    native_.recordHistory(enabled, gather, most_entries, when, clear);
#endif
  }
  void recordAnnotation(const std::vector<std::pair<std::string, std::string>>& pairs) override {
    native_.recordAnnotation(pairs);
  }
  void pushCompileContext(std::string& text) override { native_.pushCompileContext(text); }
  void popCompileContext() override { native_.popCompileContext(); }
  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override {
    native_.attachOutOfMemoryObserver(std::move(observer));
  }
  void attachAllocatorTraceTracker(caching::AllocatorTraceTracker tracker) override {
    native_.attachAllocatorTraceTracker(std::move(tracker));
  }

  caching::ShareableHandle shareIpcHandle(void* ptr) override {
    return native_.shareIpcHandle(ptr);
  }
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    return native_.getIpcDevPtr(std::move(handle));
  }
  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override {
    native_.enablePeerAccess(device, owner);
  }
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                          cudaStream_t stream, bool peers) override {
    return native_.memcpyAsync(to, to_device, from, from_device, size, stream, peers);
  }

#if TARN_TORCH_SINCE(10)
  std::vector<caching::StreamSegmentSize> getExpandableSegmentSizes(DeviceIndex device) override {
    return native_.getExpandableSegmentSizes(device);
  }
  void setNoSplit(DeviceIndex device, MempoolId_t pool) override {
    native_.setNoSplit(device, pool);
  }
  void setUserMetadata(const std::string& text) override { native_.setUserMetadata(text); }
  std::string getUserMetadata() override { return native_.getUserMetadata(); }
#endif
#if TARN_TORCH_SINCE(12)
  void attachOomRejectionObserver(caching::OomRejectionObserver observer) override {
    native_.attachOomRejectionObserver(std::move(observer));
  }
#endif
#if TARN_TORCH_SINCE(13)
  void markCaptureBegin(DeviceIndex device) override { native_.markCaptureBegin(device); }
  void markCaptureEnd(DeviceIndex device) override { native_.markCaptureEnd(device); }
#endif
#if TARN_TORCH_SINCE(14)
  bool supportsUserMetadata() override { return native_.supportsUserMetadata(); }
#endif
#if TARN_TORCH_SINCE(16)
  bool isCaptureContext(DeviceIndex device) override { return native_.isCaptureContext(device); }
#endif

 protected:
  CUDAAllocator& native() const { return native_; }

 private:
  CUDAAllocator& native_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_FORWARDER_H_
