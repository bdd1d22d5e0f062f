#include "allocator/order/device_fences.h"

#include <utility>

namespace tarn {

Result<std::optional<ContextFence>> DeviceFences::TryFence(DeviceSet devices) {
  const std::optional<Graphs::Permit> permit = graphs_.TryPermit(devices);
  if (!permit) return std::optional<ContextFence>();
  TARN_TRY(fence, contexts_.Fence(devices));
  return std::optional(std::move(*fence));
}

Status DeviceFences::FenceEarly(DeviceId device) {
  if (!AnyStreamKeepsBlocks()) return {};
  TARN_TRY(fence, TryFence(Only(device)));
  if (!*fence) return {};
  const Guard guard(mutex_);
  std::vector<ContextFence>& fences = early_[device];
  if (fences.size() > 1) fences.pop_back();
  fences.push_back(std::move(**fence));
  has_early_ = true;
  return {};
}

Result<std::optional<ContextFence>> DeviceFences::PollEarly(DeviceId device) {
  if (!has_early_) return std::optional<ContextFence>();
  const Guard guard(mutex_);
  std::vector<ContextFence>& fences = early_[device];
  for (; !fences.empty(); fences.erase(fences.begin())) {
    TARN_TRY(done, fences.front().Poll(driver_));
    if (!*done) return std::optional(fences.back());
  }
  early_.erase(device);
  has_early_ = !early_.empty();
  return std::optional<ContextFence>();
}

bool DeviceFences::AnyStreamKeepsBlocks() {
  for (Shard& shard : shards_.all()) {
    const auto keeps = [&](Cache& cache) {
      return cache.dropped() || cache.IsKept(shard.timeline());
    };
    if (shard.AnyCache(keeps)) return true;
  }
  return false;
}

}  // namespace tarn
