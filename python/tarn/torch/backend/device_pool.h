// Tarn's memory on one device, in PyTorch's terms.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_DEVICE_POOL_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_DEVICE_POOL_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include "budget.h"
#include "region.h"
#include "torch_api.h"

namespace tarn::pytorch {

// Tensors come from Tarn's default pool. The segments of private pools come from a second pool, in
// which each is one driver allocation, since libraries give them to CUDA's own IPC. A region has
// one pool for both.
//
// It leaves the device alone until it is opened, since a context costs hundreds of MiB.
class DevicePool {
 public:
  // Which idle memory to give back. The host's makes no room on the device, and is slow to get
  // again.
  enum class Idle : uint8_t { kOnDevice, kAll };

  DevicePool(DeviceIndex device, double fraction);

  // device_pool.cc: the pools and their limit.

  tarnPool_t Open() {
    const tarnPool_t pool = pool_.load(std::memory_order_acquire);
    return pool != nullptr ? pool : OpenOnce();
  }

  // The default pool's. All zeros until it is open.
  tarnStats Read() const { return Read(pool_.load()); }
  static tarnStats Read(tarnPool_t pool);
  Budget budget() const;
  // Deleted, and still in use.
  int64_t WaitingBytes() const;
  // Tells Tarn what the native allocator has taken from the driver itself. `reserved` is all that
  // it has, from any source.
  void ReportNativeSegments(int64_t reserved) const;
  void CountRetry() const;
  void ResetPeaks() const;

  // The lower of this share of the device and the option `limit` is the limit.
  void SetFraction(double fraction);
  double fraction() const;

  // An upper bound, which cuDNN's search takes for the size of its workspace.
  size_t LargestAllocation();

  // Lets `peer` reach every pool, so that their fences cover its work too.
  void EnableAccess(DeviceIndex peer);

  // Whether the limit and the current device allow it with no cached memory released.
  bool HasRoomForSegment(size_t size);
  // It comes from the pool of segments if `region` is null.
  cudaError_t AllocateSegment(void** segment, size_t size, Region* region);
  // Lets `allocate` take `size` bytes under the limit from any pool but the default one.
  cudaError_t AllocateAside(size_t size, const std::function<cudaError_t()>& allocate);
  // Divides the limit again, after a pool has changed by other means.
  void Refresh();
  // Gives the driver the segments that have been freed. Returns whether there were any.
  bool ReleaseSegments();

  // Counts a segment from another allocator, unless the fraction has no room for it.
  bool AddForeign(size_t size);
  void RemoveForeign(size_t size);

  // Waits for the device, and gives the driver all idle memory. No capture may be under way.
  void Empty(Idle idle);
  // Gives it what Tarn knows to be idle in the default pool and the regions, which breaks no
  // announced capture.
  void ReleaseIdle(Idle idle);

  // device_pool_regions.cc.

  // Creates the region's pool at first use.
  tarnPool_t Open(Region& region);
  // Notes a change in the segments that private pools have from regions.
  void CountRegionSegment(int64_t bytes);
  // If regions share a limit, has each pool give up its idle part of that, and returns true.
  bool ShareLimitAgain();
  // Makes what room it can under the limit.
  void PrepareResume(tarnPool_t region);

 private:
  struct State {
    double fraction = 1;
    Budget budget;
    tarnPool_t segments = nullptr;
    std::vector<tarnPool_t> regions;
    std::vector<tarnPool_t> host_regions;  // Outside the budget and the reserved bytes.
    int64_t region_segments = 0;           // Bytes, paused or not.
    std::set<DeviceIndex> peers;
  };

  // Of their idle and reserved bytes.
  static tarnStats Sum(const std::vector<tarnPool_t>& pools);
  std::vector<tarnPool_t> RegionPools(Idle idle = Idle::kOnDevice) const;

  tarnPool_t OpenOnce();
  // Creates that pool at first use.
  tarnPool_t Segments(State& state) const;
  uint64_t Share(double fraction) const;
  // Lets `change` alter the state's budget, and then divides the limit again.
  template <typename Change>
  void Rebudget(Change change);
  cudaError_t ApplyLimits(tarnPool_t pool, const State& state) const;

  const DeviceIndex device_;
  std::atomic<tarnPool_t> pool_ = nullptr;
  c10::Synchronized<State> state_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_DEVICE_POOL_H_
