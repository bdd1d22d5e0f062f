// Starts a profile in a program that already holds memory.
#ifndef TARN_ALLOCATOR_LIVE_LATE_PROFILE_H_
#define TARN_ALLOCATOR_LIVE_LATE_PROFILE_H_

#include <optional>
#include <string_view>

#include "allocator/pool/allocator.h"
#include "allocator/profile/label_parts.h"

namespace tarn::live {

// A tensor has its site even though nothing was watching.
inline Label WithSiteOfTensor(Allocator& allocator, const BlockInfo& block) {
  Catalog& catalog = allocator.profiler().catalog();
  LabelParts parts = LabelParts::Of(block.label);
  const Site known = catalog.SiteOf(parts.site);
  const std::optional<Tensor> tensor = allocator.tensors().Find(block.start);
  if (known.stack != profile::FrameId() || !tensor || tensor->is_foreign) return block.label;
  parts.site = catalog.Intern(Site{known.tag, catalog.SiteOf(tensor->site).stack});
  return parts.Pack();
}

// As tarnProfileStart.
inline Status StartProfile(Allocator& allocator, std::string_view file) {
  allocator.Refresh();
  Profiler& profiler = allocator.profiler();
  return profiler.Start(file, [&] {
    for (const auto& pool : allocator.state().pools.Snapshot()) {
      const PoolId id = pool->traits().id;
      profiler.OnPoolCreated(id, pool->location(), pool->shown_name());
      profiler.OnPoolEvent({.kind = PoolEvent::Kind::kPagesCreated,
                            .pool = id,
                            .device = pool->device(),
                            .reserved = pool->reserved(),
                            .limit = pool->account().limit()});
      for (BlockInfo& block : LiveBlocks(allocator.state(), *pool)) {
        block.label = WithSiteOfTensor(allocator, block);
        profiler.NoteOlderBlock(block);
      }
    }
  });
}

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_LATE_PROFILE_H_
