// Supplies the segments that the native allocator divides among a private pool's blocks.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENT_SOURCE_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENT_SOURCE_H_

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "device_pool.h"
#include "forwarder.h"
#include "region.h"
#include "torch_api.h"

namespace tarn::pytorch {

// The native allocator calls only raw_alloc, raw_alloc_with_stream and raw_delete, as it would
// cudaMalloc and cudaFree, and holds its lock meanwhile.
class SegmentSource : public Forwarder, public std::enable_shared_from_this<SegmentSource> {
 public:
  // The segments come from `foreign`, a MemPool's own allocator, or from Tarn if that is null.
  SegmentSource(CUDAAllocator& native, std::deque<DevicePool>& pools,
                std::shared_ptr<CUDAAllocator> foreign)
      : Forwarder(native), pools_(pools), foreign_(std::move(foreign)) {}

  void* raw_alloc(size_t size) override;
  void* raw_alloc_with_stream(size_t size, cudaStream_t stream) override;
  void raw_delete(void* segment) override;

  // Makes Tarn's segments come from the region, or from none. Only the first call counts, since the
  // native allocator would put any block of the pool in any of its segments.
  void Join(Region* region) {
    if (!has_joined_.exchange(true)) region_ = region;
  }
  Region* region() const { return region_; }

  // Null if there is no room, and then there is a refusal.
  static void* FromTarn(DevicePool& pool, size_t size, Region* region);

  // Whether the calling thread is inside a source, and so inside the native allocator.
  static bool is_supplying() { return is_supplying_; }

  // While this is set, every source refuses the calling thread.
  static void SetRefusing(bool is_refusing) { is_refusing_ = is_refusing; }

  // What follows "Tarn is", if Tarn refused the calling thread's latest request.
  static std::string TakeRefusal() { return std::exchange(refusal_, {}); }

 private:
  void* Supply(size_t size, const std::function<void*()>& ask_foreign);
  static void* FromForeign(DevicePool& pool, size_t size, const std::function<void*()>& ask);
  // The native allocator empties its cache when it cannot get a segment, and Tarn's is that cache.
  static void EmptyCache(DevicePool& pool);

  static inline thread_local bool is_supplying_ = false;
  static inline thread_local bool is_refusing_ = false;
  static inline thread_local std::string refusal_;

  std::deque<DevicePool>& pools_;
  const std::shared_ptr<CUDAAllocator> foreign_;
  std::atomic<bool> has_joined_ = false;
  std::atomic<Region*> region_ = nullptr;
  // A reference to itself for each segment, since those may outlast the pool's last reference.
  c10::Synchronized<std::vector<std::shared_ptr<SegmentSource>>> references_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENT_SOURCE_H_
