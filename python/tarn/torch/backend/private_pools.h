// The private pools of CUDA graphs and MemPool.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_PRIVATE_POOLS_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_PRIVATE_POOLS_H_

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "block.h"
#include "device_pool.h"
#include "segment_source.h"
#include "torch_api.h"

namespace tarn::pytorch {

// Compiled graphs depend on exactly how the native allocator lays out, checkpoints and restores a
// private pool. So it goes on managing those blocks, in segments that Tarn supplies, and
// Tarn counts them as foreign tensors.
class PrivatePools {
 public:
  using Filter = std::function<bool(cudaStream_t)>;

  // Each open pool adds one to `detours`.
  PrivatePools(CUDAAllocator& native, std::deque<DevicePool>& pools, std::atomic<int>& detours)
      : native_(native), pools_(pools), detours_(detours) {}

  // A new pool's segments come from `source`, or from Tarn if that is null.
  void Retain(DeviceIndex device, MempoolId_t pool, std::shared_ptr<CUDAAllocator> source);
  void Release(DeviceIndex device, MempoolId_t pool);

  // Leaves a pool that Tarn was to supply, and that is still unused, to get its own segments. The
  // native allocator restores expandable segments only into such a pool.
  void RemoveSource(DeviceIndex device, MempoolId_t pool);

  // Retains the pool, and until Close sends it the allocations that `filter` accepts. At its first
  // opening, a pool that Tarn supplies joins the calling thread's region for good.
  void Open(DeviceIndex device, MempoolId_t pool, Filter filter);
  void Close(DeviceIndex device, MempoolId_t pool);

  // If the calling thread's request for `block` goes to a private pool, that pool's region or null.
  std::optional<Region*> Claim(const Block& block) const;
  // The open pools that accept that request. The native allocator chooses among several.
  std::vector<MempoolId_t> Claimants(const Block& block) const;

  // A spare pool lends its idle blocks to allocations that would otherwise fail. It never grows,
  // and one in a region lends nothing.
  void SetSpare(DeviceIndex device, MempoolId_t pool, bool is_spare);
  void* BorrowSpare(const Block& block);

 private:
  using Key = std::pair<DeviceIndex, MempoolId_t>;

  struct Known {
    int references = 0;
    std::shared_ptr<CUDAAllocator> source;  // Before 2.11, the native allocator does not keep it.
    std::shared_ptr<SegmentSource> tarns_source;  // Null unless Tarn supplies it.
  };

  struct Opening {
    Filter filter;
    std::optional<uint64_t> expected_capture;
    Region* region = nullptr;
  };

  bool IsOpen(const Key& pool) const;
  std::shared_ptr<SegmentSource> TarnsSource(const Key& pool) const;

  CUDAAllocator& native_;
  std::deque<DevicePool>& pools_;
  std::atomic<int>& detours_;

  // Held over calls to the native allocator that never wait for the GIL.
  c10::Synchronized<std::map<Key, Known>> known_;
  c10::Synchronized<std::map<Key, Opening>> open_;
  c10::Synchronized<std::set<Key>> spares_;
  std::atomic<bool> any_open_ = false;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_PRIVATE_POOLS_H_
