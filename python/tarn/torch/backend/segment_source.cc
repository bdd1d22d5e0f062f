#include "segment_source.h"

#include <c10/util/ScopeExit.h>

namespace tarn::pytorch {

void* SegmentSource::raw_alloc(size_t size) {
  return Supply(size, [&] { return foreign_->raw_alloc(size); });
}

void* SegmentSource::raw_alloc_with_stream(size_t size, cudaStream_t stream) {
  return Supply(size, [&] { return foreign_->raw_alloc_with_stream(size, stream); });
}

void SegmentSource::raw_delete(void* segment) {
  const std::shared_ptr<SegmentSource> until_the_end = shared_from_this();
  references_.withLock([](auto& references) { references.pop_back(); });
  if (foreign_ != nullptr) {
    size_t size = 0;
    int device = 0;
    const bool was_counted = tarnTensorRemoveSegment(segment, &size, &device) != 0;
    foreign_->raw_delete(segment);
    if (was_counted) pools_[device].RemoveForeign(size);
    return;
  }
  if (tarnPointerInfo info;
      region_ != nullptr && tarnPointerGetInfo(segment, &info) == cudaSuccess) {
    pools_[info.device].CountRegionSegment(-static_cast<int64_t>(info.size));
  }
  // No stream owns it, so Tarn reuses it only behind a fence of all work that could touch it.
  (void)tarnFreeToOwner(segment);
}

void* SegmentSource::Supply(size_t size, const std::function<void*()>& ask_foreign) {
  if (is_refusing_) return nullptr;
  const DeviceIndex device = c10::cuda::current_device();
  is_supplying_ = true;
  const auto leave = c10::make_scope_exit([] { is_supplying_ = false; });
  DevicePool& pool = pools_[device];
  void* const segment =
      foreign_ == nullptr ? FromTarn(pool, size, region_) : FromForeign(pool, size, ask_foreign);
  if (segment == nullptr) return nullptr;
  if (region_ != nullptr) pool.CountRegionSegment(static_cast<int64_t>(size));
  if (foreign_ != nullptr) Check(tarnTensorAddSegment(segment, size, device));
  references_.withLock([&](auto& references) { references.push_back(shared_from_this()); });
  return segment;
}

void* SegmentSource::FromTarn(DevicePool& pool, size_t size, Region* region) {
  if (!pool.HasRoomForSegment(size)) EmptyCache(pool);
  void* segment = nullptr;
  const cudaError_t code = pool.AllocateSegment(&segment, size, region);
  if (code != cudaErrorMemoryAllocation) Check(code);
  refusal_ = segment == nullptr ? ExplainShortage() : "";
  return segment;
}

void* SegmentSource::FromForeign(DevicePool& pool, size_t size, const std::function<void*()>& ask) {
  const auto attempt = [&]() -> void* {
    refusal_.clear();
    if (!pool.AddForeign(size)) {
      refusal_ = " out of memory for a segment from the MemPool's own allocator.";
      return nullptr;
    }
    auto uncount = c10::make_scope_exit([&] { pool.RemoveForeign(size); });
    void* const segment = ask();
    if (segment != nullptr) uncount.release();
    return segment;
  };
  if (void* const segment = attempt()) return segment;
  (void)cudaGetLastError();  // That allocator's failure, which the next check would report.
  EmptyCache(pool);
  return attempt();
}

void SegmentSource::EmptyCache(DevicePool& pool) {
  pool.CountRetry();
  constexpr auto kIdle = DevicePool::Idle::kOnDevice;
  AnyCapture() ? pool.ReleaseIdle(kIdle) : pool.Empty(kIdle);
}

}  // namespace tarn::pytorch
