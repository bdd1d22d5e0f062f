#include "private_pools.h"

#include <c10/util/ScopeExit.h>

#include <thread>

#include "stream.h"

namespace tarn::pytorch {

void PrivatePools::Retain(DeviceIndex device, MempoolId_t pool,
                          std::shared_ptr<CUDAAllocator> source) {
  known_.withLock([&](auto& known) {
    std::shared_ptr<SegmentSource> tarns;
    if (source != nullptr) {
      source = std::make_shared<SegmentSource>(native_, pools_, std::move(source));
    } else if (!known.contains({device, pool})) {
      source = tarns = std::make_shared<SegmentSource>(native_, pools_, nullptr);
    }
    RetainPool(native_, device, pool, source);
    Known& entry = known[{device, pool}];
    if (tarns != nullptr) entry.tarns_source = std::move(tarns);
    if (source != nullptr) entry.source = std::move(source);
    ++entry.references;
  });
}

void PrivatePools::Release(DeviceIndex device, MempoolId_t pool) {
  known_.withLock([&](auto& known) {
    native_.releasePool(device, pool);
    if (--known[{device, pool}].references <= 0) known.erase({device, pool});
  });
}

void PrivatePools::RemoveSource(DeviceIndex device, MempoolId_t pool) {
  if (IsOpen({device, pool}) || !Snapshot(native_, pool, false).segments.empty()) return;
  const int references = known_.withLock([&](auto& known) {
    const auto found = known.find({device, pool});
    const bool had_source =
        found != known.end() && std::exchange(found->second.tarns_source, nullptr) != nullptr;
    return had_source ? found->second.references : 0;
  });
  if (references == 0) return;
  // A pool's source is fixed, so the pool ends and begins again.
  for (int i = 0; i < references; ++i) native_.releasePool(device, pool);
  native_.emptyCache(pool);
  for (int i = 0; i < references; ++i) native_.createOrIncrefPool(device, pool, nullptr);
}

void PrivatePools::Open(DeviceIndex device, MempoolId_t pool, Filter filter) {
  // The native allocator takes a reference too, but would create the pool without a source.
  Retain(device, pool, nullptr);
  const auto release = c10::make_scope_exit([&] { native_.releasePool(device, pool); });
  const std::shared_ptr<SegmentSource> source = TarnsSource({device, pool});
  if (source != nullptr) source->Join(Region::for_private_pools);
  native_.beginAllocateToPool(device, pool, filter);
  // PyTorch opens a pool just before it begins a capture, but also for use_mem_pool, and it does
  // not close the pool if the capture fails. The default stream cannot be captured.
  Opening opening{std::move(filter), std::nullopt, source != nullptr ? source->region() : nullptr};
  if (const cudaStream_t origin = c10::cuda::getCurrentCUDAStream(device)) {
    const OnDevice on(device);
    Check(tarnExpectCapture(origin, &opening.expected_capture.emplace()));
  }
  open_.withLock([&](auto& open) {
    if (open.insert_or_assign({device, pool}, std::move(opening)).second) ++detours_;
    any_open_ = true;
  });
}

void PrivatePools::Close(DeviceIndex device, MempoolId_t pool) {
  open_.withLock([&](auto& open) {
    const auto closed = open.extract({device, pool});
    any_open_ = !open.empty();
    if (!closed) return;
    --detours_;
    if (const auto token = closed.mapped().expected_capture) (void)tarnForgetCapture(*token);
  });
  native_.endAllocateToPool(device, pool);
}

bool PrivatePools::IsOpen(const Key& pool) const {
  return open_.withLock([&](const auto& open) { return open.contains(pool); });
}

std::shared_ptr<SegmentSource> PrivatePools::TarnsSource(const Key& pool) const {
  return known_.withLock([&](const auto& known) {
    const auto found = known.find(pool);
    return found != known.end() ? found->second.tarns_source : nullptr;
  });
}

std::optional<Region*> PrivatePools::Claim(const Block& block) const {
  if (!any_open_.load(std::memory_order_relaxed)) return std::nullopt;
  // A thread that uses only a MemPool would never show Tarn that it is not capturing.
  (void)AnyCapture();
  return open_.withLock([&](const auto& open) {
    // The native allocator chooses among several, so the answer is the most guarded of them.
    std::optional<Region*> claim;
    for (const auto& [key, opening] : open) {
      if (key.first != block.device || !opening.filter(block.stream)) continue;
      if (opening.region != nullptr && opening.region->is_paused)
        return std::optional(opening.region);
      if (claim.value_or(nullptr) == nullptr) claim = opening.region;
    }
    return claim;
  });
}

std::vector<MempoolId_t> PrivatePools::Claimants(const Block& block) const {
  std::vector<MempoolId_t> pools;
  open_.withLock([&](const auto& open) {
    for (const auto& [key, opening] : open) {
      if (key.first == block.device && opening.filter(block.stream)) pools.push_back(key.second);
    }
  });
  return pools;
}

void PrivatePools::SetSpare(DeviceIndex device, MempoolId_t pool, bool is_spare) {
  spares_.withLock([&](std::set<Key>& spares) {
    if (is_spare) {
      spares.emplace(device, pool);
    } else {
      spares.erase({device, pool});
    }
  });
}

void* PrivatePools::BorrowSpare(const Block& block) {
  const auto is_caller = [caller = std::this_thread::get_id()](cudaStream_t) {
    return std::this_thread::get_id() == caller;
  };
  SegmentSource::SetRefusing(true);
  const auto relent = c10::make_scope_exit([] { SegmentSource::SetRefusing(false); });
  for (const Key& spare : spares_.withLock([](const std::set<Key>& spares) { return spares; })) {
    if (spare.first != block.device || IsOpen(spare)) continue;
    const std::shared_ptr<SegmentSource> source = TarnsSource(spare);
    if (source != nullptr && source->region() != nullptr) continue;
    try {
      Open(spare.first, spare.second, is_caller);
      const auto close = c10::make_scope_exit([&] {
        Close(spare.first, spare.second);
        Release(spare.first, spare.second);
      });
      return native_.raw_alloc_with_stream(block.requested, block.stream);
    } catch (const c10::Error&) {
      continue;  // It has no such block.
    }
  }
  return nullptr;
}

}  // namespace tarn::pytorch
