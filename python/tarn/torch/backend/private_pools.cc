#include "private_pools.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <thread>

#include "stream.h"

namespace tarn::pytorch {

PrivatePools::PrivatePools(CUDAAllocator& native, std::deque<DevicePool>& pools)
    : native_(native),
      pools_(pools),
      source_(std::make_shared<SegmentSource>(native, pools, nullptr)) {}

void PrivatePools::Retain(DeviceIndex device, MempoolId_t pool,
                          std::shared_ptr<CUDAAllocator> source) {
  known_.withLock([&](auto& known) {
    if (source != nullptr) {
      source = std::make_shared<SegmentSource>(native_, pools_, std::move(source));
    } else if (!known.contains({device, pool})) {
      source = source_;
    }
    native_.createOrIncrefPool(device, pool, source);
    Known& entry = known[{device, pool}];
    entry.is_from_tarn |= source == source_;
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
  if (IsOpen({device, pool}) || !native_.snapshot(pool, false).segments.empty()) return;
  const int references = known_.withLock([&](auto& known) {
    const auto found = known.find({device, pool});
    const bool had_source =
        found != known.end() && std::exchange(found->second.is_from_tarn, false);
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
  native_.beginAllocateToPool(device, pool, filter);
  // PyTorch opens a pool just before it begins a capture, but also for use_mem_pool, and it does
  // not close the pool if the capture fails. The default stream cannot be captured.
  Opening opening{std::move(filter), std::nullopt};
  if (const cudaStream_t origin = c10::cuda::getCurrentCUDAStream(device)) {
    const OnDevice on(device);
    Check(tarnExpectCapture(origin, &opening.expected_capture.emplace()));
  }
  open_.withLock([&](auto& open) {
    open[{device, pool}] = std::move(opening);
    any_open_ = true;
  });
}

void PrivatePools::Close(DeviceIndex device, MempoolId_t pool) {
  open_.withLock([&](auto& open) {
    const auto closed = open.extract({device, pool});
    any_open_ = !open.empty();
    if (!closed) return;
    if (const auto token = closed.mapped().expected_capture) (void)tarnForgetCapture(*token);
  });
  native_.endAllocateToPool(device, pool);
}

bool PrivatePools::IsOpen(const Key& pool) const {
  return open_.withLock([&](const auto& open) { return open.contains(pool); });
}

bool PrivatePools::AskFilters(const Block& block) const {
  // A thread that uses only a MemPool would never show Tarn that it is not capturing.
  (void)AnyCapture();
  return open_.withLock([&](const auto& open) {
    return std::ranges::any_of(open, [&](const auto& each) {
      return each.first.first == block.device && each.second.filter(block.stream);
    });
  });
}

void PrivatePools::Add(const Block& block) {
  blocks_.withLock([&](auto& blocks) { blocks[block.address] = block; });
}

std::optional<Block> PrivatePools::Remove(const void* address) {
  const auto entry = blocks_.withLock([&](auto& blocks) { return blocks.extract(address); });
  return entry ? std::optional(entry.mapped()) : std::nullopt;
}

bool PrivatePools::Has(const void* address) const {
  return blocks_.withLock([&](const auto& blocks) { return blocks.contains(address); });
}

std::vector<Block> PrivatePools::List() const {
  std::vector<Block> list;
  blocks_.withLock([&](const auto& blocks) {
    for (const auto& [address, block] : blocks) list.push_back(block);
  });
  return list;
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
