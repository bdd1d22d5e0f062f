// PyTorch's allocator interface, served from Tarn's pools.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_BACKEND_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_BACKEND_H_

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "block.h"
#include "call_sites.h"
#include "device_pool.h"
#include "forwarder.h"
#include "history.h"
#include "private_pools.h"
#include "region.h"
#include "sharing.h"
#include "torch_api.h"
#include "workspaces.h"

namespace tarn::pytorch {

// There is one, which is never destroyed. The native allocator's lock comes before the parts'
// locks, and those before Tarn's. No lock is held while the GIL is taken.
class Backend final : public Forwarder {
 public:
  // It calls neither Tarn nor CUDA until PyTorch starts CUDA.
  Backend(CUDAAllocator& native, CallSites& sites);

  // backend.cc: starting, allocating and freeing.
  std::string name() override { return "tarn"; }
  void init(int device_count) override;
  c10::DataPtr allocate(size_t size) override;
  c10::DeleterFnPtr raw_deleter() const override;
  void* raw_alloc(size_t size) override;
  void* raw_alloc_with_stream(size_t size, cudaStream_t stream) override;
  void raw_delete(void* ptr) override;
  using Forwarder::recordStream;
  void recordStream(const c10::DataPtr& ptr, c10::cuda::CUDAStream stream) override;
  void* getBaseAllocation(void* ptr, size_t* size) override;

  // backend_room.cc: limits, and running out.
  void emptyCache(MempoolId_t pool) override;
  void cacheInfo(DeviceIndex device, size_t* largest) override;
  double getMemoryFraction(DeviceIndex device) override { return Pool(device).fraction(); }
  void setMemoryFraction(double fraction, DeviceIndex device) override;
  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override;

  // backend_records.cc: statistics and snapshots.
  caching::DeviceStats getDeviceStats(DeviceIndex device) override;
  void resetAccumulatedStats(DeviceIndex device) override;
  void resetPeakStats(DeviceIndex device) override;
  caching::SnapshotInfo snapshot(MempoolId_t pool, bool include_traces) override;
  void recordHistory(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                     caching::RecordContext when, bool clear,
                     const std::vector<std::string>& skipped) override;
  void pushCompileContext(std::string& text) override;
  void popCompileContext() override;
  void attachAllocatorTraceTracker(caching::AllocatorTraceTracker tracker) override;
#if TARN_TORCH_SINCE(12)
  Context getContextForPointer(const void* ptr) override;
#endif
#if TARN_TORCH_SINCE(14)
  void annotateMemory(const void* ptr, const std::string& text) override;
#endif

  // backend_pools.cc: private pools.
  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool,
                          std::shared_ptr<CUDAAllocator> source) override;
  void releasePool(DeviceIndex device, MempoolId_t pool) override;
  void beginAllocateToPool(DeviceIndex device, MempoolId_t pool,
                           PrivatePools::Filter filter) override;
  void endAllocateToPool(DeviceIndex device, MempoolId_t pool) override;
  void setUseOnOOM(DeviceIndex device, MempoolId_t pool, bool value) override;
  std::shared_ptr<caching::AllocatorState> getCheckpointState(DeviceIndex device,
                                                              MempoolId_t pool) override;
  caching::CheckpointDelta setCheckpointPoolState(
      DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) override;
#if TARN_TORCH_SINCE(13)
  c10::DataPtr allocateWithAddress(size_t size, void* address) override;
#endif
#if TARN_TORCH_SINCE(16)
  void restoreExpandableSegment(DeviceIndex device, cudaStream_t stream, MempoolId_t pool,
                                bool is_small, size_t address, size_t reserve_size,
                                size_t segment_size, caching::Expandable_Segments_Handle_Type type,
                                const std::vector<std::pair<size_t, size_t>>& mapped) override;
#endif

  // backend_peers.cc: other devices and processes.
  caching::ShareableHandle shareIpcHandle(void* ptr) override;
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override;
  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override;
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                          cudaStream_t stream, bool peers) override;

  // backend_regions.cc: what the package tells it of regions.
  Region& FindRegion(const std::string& name);
  void EnterRegions(Region* for_tensors, Region* for_private_pools);
  void PrepareResume(const Region& region);
  void NotePaused(Region& region, bool is_paused);

 private:
  // Every storage has this deleter, which is how PyTorch and recordStream recognise it.
  static void Delete(void* ptr) noexcept;
  static c10::DataPtr Own(void* ptr, DeviceIndex device);
  // Has Tarn count a block that the native allocator has placed.
  static void AddPrivate(const Block& block);

  DevicePool& Pool(DeviceIndex device);
  bool Caches() const { return !is_bypassed_ && isEnabled(); }

  c10::cuda::CUDAStream CurrentStream() const;

  // `caller` is where the request returns to, if it could be for a workspace.
  void* Allocate(size_t size, c10::cuda::CUDAStream stream, const void* caller = nullptr);
  // For all but a hit in Tarn's cache that nothing watches. `hit` may be null.
  void* FinishAllocating(void* hit, size_t size, c10::cuda::CUDAStream stream, const void* caller);
  // While there are detours.
  void PlaceAside(Block& block, c10::cuda::CUDAStream stream, const void* caller);
  void PlaceWorkspace(Block& block);
  void Place(Block& block, Region* region);
  void PlaceInTarn(Block& block, Region* region);
  void PlaceInPrivatePool(Block& block, const Region* region);
  // While anything is watching.
  void FreeWatched(void* ptr);
  // Has whoever placed a private pool's block free it.
  void FreePrivate(void* ptr);

  // It leaves out private pools' blocks.
  static std::optional<Block> FindInTarn(const void* address);

  void RemovePausedSegments(caching::SnapshotInfo& snapshot);

  // Tells PyTorch's profiler and sanitizer of a block from Tarn, if they are listening.
  enum class Change : uint8_t { kAllocated, kAboutToBeFreed };
  static void Report(const Block& block, Change change);

  // Hands Tarn what PyTorch holds idle. Returns whether there was any.
  bool MakeRoom(DeviceIndex device, int attempt) noexcept;
  // With the option `overflow`, has saved activations leave. Returns whether any did.
  bool Offload(DeviceIndex device, size_t size) noexcept;
  void NoteFailure(const Block& block);
  [[noreturn]] void Refuse(const Block& block, const Region* region, std::string explanation);

  static inline Backend* instance_ = nullptr;

  CallSites& sites_;
  c10::DeleterFnPtr native_deleter_ = nullptr;
  bool is_bypassed_ = false;
  std::deque<DevicePool> pools_;  // Filled by init, before any other call.
  std::atomic<int> detours_ = 0;  // Open private pools, and threads that are in a region.
  PrivatePools private_pools_;
  History history_;
  Sharing sharing_;
  Workspaces workspaces_;
  c10::Synchronized<std::map<std::string, Region>> regions_;
  c10::Synchronized<std::vector<caching::OutOfMemoryObserver>> observers_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_BACKEND_H_
