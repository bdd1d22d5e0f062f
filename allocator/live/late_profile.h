// Starts a profile in a program that already holds memory.
#ifndef TARN_ALLOCATOR_LIVE_LATE_PROFILE_H_
#define TARN_ALLOCATOR_LIVE_LATE_PROFILE_H_

#include <optional>
#include <string_view>

#include "allocator/pool/allocator.h"
#include "allocator/profile/label_parts.h"

namespace tarn::live {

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
        // A tensor has its site even though nothing was watching.
        const std::optional<Tensor> tensor = allocator.tensors().Find(block.start);
        if (block.label == Label() && tensor && !tensor->is_foreign && tensor->site != kUntraced) {
          block.label = LabelParts{.site = tensor->site}.Pack();
        }
        profiler.NoteOlderBlock(block);
      }
    }
  });
}

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_LATE_PROFILE_H_
