// The backend's limits, and what it does when memory runs out.
#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "backend.h"
#include "interrupts.h"
#include "pressure.h"
#include "stats.h"
#include "stream.h"

namespace tarn::pytorch {

void Backend::emptyCache(MempoolId_t pool) {
  native().emptyCache(pool);
  if (pools_.empty() || AnyCapture()) return;
  Interruptibly([&] {
    for (DevicePool& each : pools_) {
      each.ReleaseSegments();
      if (pool == MempoolId_t()) each.Empty(DevicePool::Idle::kAll);
    }
  });
}

void Backend::cacheInfo(DeviceIndex device, size_t* largest) {
  *largest = std::max(*largest, Pool(device).LargestAllocation());
}

void Backend::setMemoryFraction(double fraction, DeviceIndex device) {
  Interruptibly([&] { Pool(device).SetFraction(fraction); });
  // It would go on applying the fraction from PYTORCH_ALLOC_CONF to private pools.
  if (MemoryFraction(native(), device) < 1) native().setMemoryFraction(1, device);
}

void Backend::attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) {
  observers_.withLock([&](auto& observers) { observers.push_back(std::move(observer)); });
}

bool Backend::MakeRoom(DeviceIndex device, int attempt) noexcept {
  try {
    Pool(device).CountRetry();
    bool freed = false;
    // The native allocator does these itself when it needs a segment.
    if (!SegmentSource::is_supplying() && !AnyCapture()) {
      auto* const callbacks = c10::FreeCudaMemoryCallbacksRegistry();
      for (const std::string& key : callbacks->Keys()) freed |= callbacks->Create(key)->Execute();
      native().emptyCache();
    }
    freed |= Pool(device).ReleaseSegments();
    return (attempt == 1 && Pool(device).ShareLimitAgain()) || freed;
  } catch (const std::exception&) {
    return false;
  }
}

bool Backend::Offload(DeviceIndex device, size_t size) noexcept try {
  if (!kCanFindSavedTensors) return false;
  // The native allocator holds its lock while it asks for a segment.
  return !SegmentSource::is_supplying() && Pool(device).Read().overflow_limit_bytes != 0 &&
         Pressure::Relieve(device, size);
} catch (const std::exception&) {
  return false;
}

void Backend::NoteFailure(const Block& block) {
  const DeviceIndex device = block.device;
  const OnDevice on(device);
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  const Budget budget = Pool(device).budget();
  Block event = block;
  event.address = reinterpret_cast<void*>(free);  // As PyTorch records it.
  history_.Record(tarnTensorFailed, event, history_.MakeNote(caching::RecordContext::STATE));
  if (!block.is_private) {
    const tarnTensorStats stats = ReadTensorStats(device);
    c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(block.size()), stats.all.bytes.current,
                                     stats.reserved.current, {c10::DeviceType::CUDA, device});
  }
  for (const auto& observer : observers_.withLock([](const auto& all) { return all; })) {
    observer(device, block.size(), std::min({total, budget.option, budget.share}), free);
  }
}

void Backend::Refuse(const Block& block, const Region* region, std::string explanation) {
  NoteFailure(block);
  const DeviceIndex device = block.device;
  if (const double fraction = Pool(device).fraction(); fraction < 1) {
    explanation += c10::str("\nThe memory fraction, ", fraction, ", caps `limit`.");
  }
  if (const Budget budget = Pool(device).budget(); budget.for_tarn() != Budget::kNone) {
    const uint64_t in_default = Pool(device).Read().reserved_bytes;
    const uint64_t all = in_default + budget.segments + budget.regions + budget.foreign;
    uint64_t own = block.is_private ? budget.segments : in_default;
    if (region != nullptr) own = DevicePool::Read(region->pools.at(device)).reserved_bytes;
    const uint64_t others = Budget::Less(all, own);
    if (others != 0) {
      explanation +=
          c10::str("\nPyTorch's other pools take ", c10::CachingAllocator::format_size(others),
                   " from the same limit, so add that to any limit named above.");
    }
  }
  const char* holders = nullptr;
  Check(tarnTensorExplain(&holders, device));
  // Libraries that look for a batch size match the first words.
  TORCH_CHECK_WITH(OutOfMemoryError, false, "CUDA out of memory. Tried to allocate ",
                   c10::CachingAllocator::format_size(block.size()), ".\nTarn is", explanation,
                   holders);
}

}  // namespace tarn::pytorch
