// Supplies the segments that the native allocator divides among a private pool's blocks.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENT_SOURCE_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENT_SOURCE_H_

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "device_pool.h"
#include "forwarder.h"
#include "torch_api.h"

namespace tarn::pytorch {

// The native allocator calls only raw_alloc, raw_alloc_with_stream and raw_delete, as it would
// cudaMalloc and cudaFree, and holds its lock meanwhile.
class SegmentSource : public Forwarder {
 public:
  // The segments come from `foreign`, a MemPool's own allocator, or from Tarn if that is null.
  SegmentSource(CUDAAllocator& native, std::deque<DevicePool>& pools,
                std::shared_ptr<CUDAAllocator> foreign)
      : Forwarder(native), pools_(pools), foreign_(std::move(foreign)) {}

  void* raw_alloc(size_t size) override;
  void* raw_alloc_with_stream(size_t size, cudaStream_t stream) override;
  void raw_delete(void* segment) override;

  // Whether the calling thread is inside a source, and so inside the native allocator.
  static bool is_supplying() { return is_supplying_; }

  // While this is set, every source refuses the calling thread.
  static void SetRefusing(bool is_refusing) { is_refusing_ = is_refusing; }

  // What follows "Tarn is", if Tarn refused the calling thread's latest request.
  static std::string TakeRefusal() { return std::exchange(refusal_, {}); }

 private:
  struct Segment {
    DeviceIndex device;
    size_t size;
  };

  void* Supply(size_t size, const std::function<void*()>& ask_foreign);
  static void* FromTarn(DevicePool& pool, size_t size);
  static void* FromForeign(DevicePool& pool, size_t size, const std::function<void*()>& ask);
  // The native allocator empties its cache when it cannot get a segment, and Tarn's is that cache.
  static void EmptyCache(DevicePool& pool);

  static inline thread_local bool is_supplying_ = false;
  static inline thread_local bool is_refusing_ = false;
  static inline thread_local std::string refusal_;

  std::deque<DevicePool>& pools_;
  const std::shared_ptr<CUDAAllocator> foreign_;
  c10::Synchronized<std::unordered_map<void*, Segment>> foreign_segments_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENT_SOURCE_H_
