// The methods of Frees that stand behind tarnFree, which names no stream.
#include <algorithm>
#include <utility>

#include "allocator/pool/calls/free_steps.h"
#include "allocator/pool/calls/frees.h"

namespace tarn {

Frees::Freed Frees::AfterDevice(const Context& context, Address address, Users users) {
  const Address start = state_.guards.SpanStart(address);
  Pool* pool = nullptr;
  Shard* owner = nullptr;
  std::optional<Range> to_zero;
  state_.shards.FindLive(start, [&](Shard& shard, Cache& cache, Cache::LiveEntry& entry) {
    pool = cache.traits().pool;
    owner = &shard;
    if (pool->ZeroesAtFree() && !cache.IsUsedByGraph(start)) to_zero = entry.block->range();
  });
  if (pool == nullptr) return Missing(address);

  // This comes first, so that if it fails the block is still live.
  TARN_TRY(finish, users == Users::kNone
                       ? Result(ZeroAtOnce(*pool, context, to_zero))
                       : WaitOrFence(*pool, context, to_zero, users == Users::kAnyFenced));
  std::vector<Ticket>& tickets = finish->tickets;
  // A caller that vouches for the block's uses cannot know of its bytes' earlier ones.
  std::optional<Taken> taken = Take(address, users == Users::kNone ? nullptr : owner);
  if (!taken) return NotLive(address);
  // That covers every stream, but no launch that is yet to come.
  if (taken->owner->held()) taken->tickets.push_back({taken->owner, taken->block.last_use});
  AimAtSharedArena(*taken);
  for (const Use& use : taken->block.uses) {
    if (use.graph != nullptr) taken->tickets.push_back({use.graph, use.graph_epoch});
  }
  Append(taken->tickets, tickets);
  taken->zeroed = finish->zeroed;
  const BlockInfo info = taken->block.info;
  CountFree(pool->settled(), *pool);
  Deliver(*std::move(taken), pool->settled(), kSettled);

  // The block is freed whatever these find; a sticky error shows in the next call.
  std::erase_if(tickets, [](const Ticket& each) { return each.epoch > each.timeline->fenced(); });
  (void)trims_.BoundDeferred(*pool, tickets, pool->SpanFor(info.size));
  if (finish->waited && pool->reserved() > pool->MostKept()) {
    (void)trims_.Release(*pool, pool->MostKept(), true);
  }
  return std::optional(info);
}

// Covers the work that the pool's devices have queued, and queues the zeroing behind it.
Result<Frees::Finish> Frees::WaitOrFence(Pool& pool, const Context& context,
                                         std::optional<Range> to_zero, bool must_fence) {
  Contexts& contexts = state_.contexts;
  const DeviceSet users = pool.users();
  if (users.count() > 1) TARN_RETURN_IF_ERROR(callers_.AdmitActive(users));
  Finish finish;
  if (const std::optional<Graphs::Permit> permit = state_.graphs.TryPermit(users)) {
    finish.waited = pool.options().free == FreePolicy::kWait;
    if (finish.waited) TARN_RETURN_IF_ERROR(contexts.Synchronize(users));
    const bool is_near = pool.device() == kHost || pool.device() == context.device;
    const std::optional<Context> zeroer = is_near ? context : contexts.AliveOn(pool.device());
    if (const Gate::Pass pass = to_zero ? pool.Touch() : nullptr; pass && to_zero && zeroer) {
      const Result<Ticket> zeroed =
          contexts.ZeroLater(*zeroer, *to_zero, finish.waited ? DeviceSet() : users);
      finish.zeroed = zeroed.ok();
      if (zeroed.ok()) finish.tickets.push_back(*zeroed);
    }
    if (finish.waited || finish.zeroed) return finish;
    TARN_TRY(tickets, contexts.Tickets(users));
    finish.tickets = std::move(*tickets);
    return finish;
  }
  if (must_fence) return Status(Code::kCaptureUnsupported, "a capture is in the way of a fence");
  // Any graph that is being captured may have used the block.
  if (state_.graphs.InProgress(DeviceSet().set()).empty() && state_.graphs.CallerMayBeCapturing()) {
    return Status(Code::kCaptureUnsupported,
                  "a graph that may use the block is being captured; free it with tarnFreeAsync");
  }
  finish.tickets = contexts.UnfencedTickets(users);
  AppendCaptures(finish.tickets, state_.graphs, users);
  return finish;
}

Frees::Finish Frees::ZeroAtOnce(Pool& pool, const Context& context, std::optional<Range> to_zero) {
  if (!to_zero) return {};
  const Gate::Pass pass = pool.Touch();
  if (!pass) return {};
  const Result<Ticket> zeroed = state_.contexts.ZeroLater(context, *to_zero, DeviceSet());
  return zeroed.ok() ? Finish{.tickets = {*zeroed}, .zeroed = true} : Finish();
}

Result<BlockInfo> Frees::Disown(Address address) {
  const std::shared_ptr<Pool> pool = state_.pools.Containing(address);
  const Backing backing = pool != nullptr ? pool->options().backing : Backing::kAuto;
  if ((backing != Backing::kWhole && backing != Backing::kSeparate) || pool->is_guarded()) {
    return Status(Code::kInvalidValue, "the block is not a whole allocation of the driver's");
  }
  const std::optional<Taken> taken = Take(address, nullptr);
  if (!taken) return NotLive(address);
  CountFree(pool->settled(), *pool);
  pool->Disown(address);
  return taken->block.info;
}

}  // namespace tarn
