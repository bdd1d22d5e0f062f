#include "allocator/pool/calls/frees.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "allocator/base/size_text.h"
#include "allocator/pool/calls/free_steps.h"
#include "allocator/pool/calls/inventory.h"

namespace tarn {

Frees::Freed Frees::OnStream(const Caller& caller, Address address) {
  BlockInfo info;
  const auto fence = [&](Timeline& timeline) { timeline.Fence(caller.handle); };
  if (caller.shard && caller.shard->FreeInOrder(caller.id, address, info, fence)) {
    return std::optional(info);
  }
  Shard& first = caller.shard     ? *caller.shard
                 : caller.capture ? caller.capture->hold()->shard()
                                  : state_.shards.Settled(caller.context.device);
  std::optional<Taken> taken = Take(address, caller.shard.get());
  if (!taken) return Missing(address);
  info = taken->block.info;
  Pool& pool = *taken->block.pool;
  CountFree(caller.invalidated() ? pool.settled() : first, pool);
  if (!caller.invalidated()) pool.AddUser(caller.context.device);
  if (caller.capturing()) {
    FinishInCapture(caller, *std::move(taken));
  } else {
    FinishOnStream(caller, *std::move(taken));
  }
  return std::optional(info);
}

// The block's previous use was ordered only on the stream that allocated it, and a user who never
// touched the block has no reason to order the free after that. So it gets a ticket, unless it is
// freed on that stream, whose shard is `in_order`.
std::optional<Frees::Taken> Frees::Take(Address address, const Shard* in_order) {
  const Address start = state_.guards.SpanStart(address);
  std::optional<Taken> taken;
  std::optional<Context> kept_in;  // Where an earlier owner's streams may still use the bytes.
  state_.shards.FindLive(start, [&](Shard& owner, Cache& cache, Cache::LiveEntry& entry) {
    taken = {.block = cache.Detach(entry), .owner = &owner.timeline()};
    taken->transit = cache.traits().pool->StartTransit();
    taken->block.info.start = address;
    taken->block.info.owner = owner.timeline().stream();
    if (&owner != in_order && taken->block.last_use > owner.timeline().completed()) {
      taken->tickets.push_back(owner.timeline().TicketFor(taken->block.last_use));
    }
    if (&owner != in_order && cache.IsKept(owner.timeline()) &&
        taken->block.last_use > owner.timeline().completed_everywhere()) {
      kept_in = owner.context();
    }
  });
  if (taken && taken->block.pool->is_overflow()) {
    taken->block.pool->meter().Remove(taken->block.info.size);
  }
  if (kept_in) taken->tickets.push_back(state_.contexts.UnfencedTicket(*kept_in));
  return taken;
}

// A shared arena lasts as long as any of its graphs, which may be for ever. So a block that
// outlived its capture goes back to the arena for later captures, instead of waiting for its end.
void Frees::AimAtSharedArena(Taken& taken) {
  Pool& pool = *taken.block.pool;
  if (!taken.owner->held() || !ReusesInGraphs(pool)) return;
  std::shared_ptr<Arena> arena = state_.graphs.SharedArena(pool.caches());
  if (arena == nullptr || arena->ticket().timeline != taken.owner) return;
  for (const auto& capture : state_.graphs.InProgress(pool.users())) {
    if (capture->HasOrigin(taken.block.info.start)) return;
  }
  std::erase_if(taken.tickets, [&](const Ticket& each) { return each.timeline == taken.owner; });
  taken.arena = std::move(arena);
}

void Frees::FinishOnStream(const Caller& caller, Taken taken) {
  Shard& shard = *caller.shard;
  Pool& pool = *taken.block.pool;
  AimAtSharedArena(taken);
  for (const Use& use : taken.block.uses) {
    if (use.id != caller.id) AddUseTickets(taken, use);
  }
  const BlockInfo& info = taken.block.info;
  if (const Gate::Pass pass = pool.is_guarded() ? pool.Touch() : nullptr;
      pass && AllDone(taken.tickets) && pool.device() == caller.context.device &&
      state_.driver.Fill({info.start, info.size}, Guards::kPoison, caller.handle) == Code::kOk) {
    taken.poisoned = Guards::Poisoned::kYes;
  }
  // No graph, host or other device obeys this stream, and guards are checked outside it.
  if (taken.arena || pool.device() != caller.context.device || pool.is_guarded()) {
    taken.tickets.push_back(shard.Fence(pool.traits(), caller.handle));
    Deliver(std::move(taken), pool.settled(), kSettled);
    return;
  }
  const bool is_sharing = shard.WithCache(pool.traits(), [&](Cache& cache) {
    if (taken.owner != &shard.timeline()) cache.gate().Open();
    return cache.gate().is_open();
  });
  // A pending block reaches the cache after this call, too late for the gate to fence it. And
  // overflow is to go back to the host, which no later call on its pool may come to ask for.
  const Ticket own = (is_sharing && !AllDone(taken.tickets)) || pool.is_overflow()
                         ? shard.Fence(pool.traits(), caller.handle)
                         : shard.timeline().Close();
  // As Allocations::SeparateFromAliases, for the way back from a view.
  if (taken.block.view != nullptr) shard.timeline().RequestBarrier(own.epoch);
  Deliver(std::move(taken), shard, own.epoch);
  if (shard.timeline().fence_due()) shard.Fence(pool.traits(), caller.handle);
}

// The use may have come before or after its declaration, so the stream counts both as what it was
// then and as what it is now: either may be a capture.
void Frees::AddUseTickets(Taken& taken, const Use& use) {
  if (state_.contexts.IsForgotten(use.context)) return;
  if (use.graph != nullptr) taken.tickets.push_back({use.graph, use.graph_epoch});
  if (!use.handle) return;
  const auto fence = [&] { return FenceUse(taken, use); };
  const bool is_default = *use.handle <= kPerThreadStream;
  if ((is_default ? state_.driver.WithContext(use.context, fence) : fence()) == Code::kOk) return;
  if (use.id == kGraphs) {
    return Append(taken.tickets, state_.contexts.UnfencedTickets(taken.block.pool->users()));
  }
  // The block waits for that stream's next call.
  const PinnedShard shard = state_.shards.PinOrAdd(use.id, use.context);
  taken.tickets.push_back(shard->timeline().TicketFor(shard->timeline().open()));
}

// It fails if the stream may be capturing, or is another thread's per-thread stream.
Code Frees::FenceUse(Taken& taken, const Use& use) {
  const StreamHandle handle = *use.handle;
  // Touching a stream on which another thread is about to begin a capture could invalidate that.
  const std::optional<Graphs::Permit> permit = state_.graphs.TryHoldOffCaptures(use.declarer);
  // Under PyTorch's rule, a program keeps alive whatever its graphs use.
  if (taken.reuse == Reuse::kAfterNextAllocation && !(permit && state_.driver.IsRunning(handle))) {
    return Code::kNotPermitted;
  }
  const Result<Caller> now = permit ? callers_.OnStream(handle) : Result(Caller());
  if (now.ok() && now->capture) taken.tickets.push_back(now->capture->hold()->ticket());
  if (!permit && (handle <= kPerThreadStream || !state_.driver.IsRunning(handle))) {
    AppendCaptures(taken.tickets, state_.graphs, taken.block.pool->users());
  }
  if (!now.ok() || !now->shard || (now->id != use.id && handle <= kPerThreadStream)) {
    return Code::kNotPermitted;
  }
  taken.tickets.push_back(now->shard->Fence(taken.block.pool->traits(), handle));
  return Code::kOk;
}

Frees::Freed Frees::ToOwner(Address address, Reuse reuse) {
  callers_.Refresh();
  Shard* owner = nullptr;
  state_.shards.FindLive(state_.guards.SpanStart(address),
                         [&](Shard& shard, Cache&, Cache::LiveEntry&) { owner = &shard; });
  if (owner == nullptr) return Missing(address);
  // The live block has kept the shard with its stream so far.
  const bool is_streams = owner->is_streams();
  PinnedShard pin = is_streams ? state_.shards.Pin(owner->timeline().stream()) : nullptr;
  std::optional<Taken> taken = Take(address, pin.get());
  if (!taken) return NotLive(address);
  const BlockInfo info = taken->block.info;
  Pool* const pool = taken->block.pool;
  // PyTorch's rule for pinned memory is that every use has been declared.
  const bool is_declared = pool->device() == kHost && reuse == Reuse::kAfterNextAllocation;
  if (is_streams || is_declared) taken->reuse = reuse;
  CountFree(is_streams ? *owner : pool->settled(), *pool);
  if (!is_streams && TryParkForOwner(*taken)) return std::optional(info);
  AimAtSharedArena(*taken);
  const bool goes_back = is_streams && !pool->is_guarded();
  for (const Use& use : taken->block.uses) {
    if (!goes_back || use.id != info.owner) AddUseTickets(*taken, use);
  }
  if (!goes_back) {
    is_declared ? Deliver(*std::move(taken), pool->settled(), kSettled)
                : FinishAnywhere(*std::move(taken));
    return std::optional(info);
  }
  const Epoch epoch = owner->timeline().Close().epoch;
  // Streams may still use a kept cache's view for an earlier block, whatever this one's rule is.
  const auto is_kept = [&](Cache& cache) { return cache.IsKept(owner->timeline()); };
  if (reuse == Reuse::kAfterNextAllocation &&
      (taken->block.view == nullptr || !owner->WithCache(pool->traits(), is_kept))) {
    const auto drop = [=, view = taken->block.view](std::vector<Extent>& extents) {
      owner->WithCache(pool->traits(),
                       [&](Cache& cache) { cache.Drop(std::exchange(extents, {}), view, epoch); });
      // So that the stream's next allocation is no hit, and frees it.
      if (pool->is_overflow()) owner->timeline().TicketFor(owner->timeline().open());
    };
    pool->pending().Push({std::move(taken->block.extents), std::move(taken->tickets), owner,
                          kSettled, std::move(pin), drop});
    return std::optional(info);
  }
  // As Allocations::SeparateFromAliases. The stream's next allocation queues it.
  if (taken->block.view != nullptr) owner->timeline().RequestBarrier(epoch);
  taken->keeper = owner->KeepThrough(pool->traits(), epoch);
  Deliver(*std::move(taken), *owner, epoch);
  return std::optional(info);
}

// For a block that any stream may still use. Only debug mode, which has to look at freed blocks
// soon, risks an unannounced capture by fencing the context.
void Frees::FinishAnywhere(Taken taken) {
  Pool& pool = *taken.block.pool;
  Append(taken.tickets, state_.contexts.UnfencedTickets(pool.users()));
  if (pool.is_guarded()) {
    const std::optional<Graphs::Permit> permit = state_.graphs.TryPermit(pool.users());
    if (permit) (void)state_.contexts.Tickets(pool.users());
  }
  Deliver(std::move(taken), pool.settled(), kSettled);
}

// Tarn's own half-done writes may be on any stream.
void Frees::Discard(Address address) {
  std::optional<Taken> taken = Take(address, nullptr);
  if (!taken) return;
  Pool& pool = *taken->block.pool;
  Append(taken->tickets, state_.contexts.UnfencedTickets(pool.users()));
  CountFree(pool.settled(), pool);
  Deliver(*std::move(taken), pool.settled(), kSettled);
}

void Frees::Forget(Address address) { (void)Take(address, nullptr); }

// Sends the block to `home`, where it has the closed `epoch`, once its tickets are done.
void Frees::Deliver(Taken taken, Shard& home, Epoch epoch) {
  Pool& pool = *taken.block.pool;
  if (!taken.zeroed) pool.NoteUnzeroedFree();
  PendingQueue::Entry entry{std::move(taken.block.extents), std::move(taken.tickets), &home, epoch,
                            std::move(taken.keeper)};
  ViewUse* const view = taken.block.view;
  Guards* const guards = pool.is_guarded() ? &state_.guards : nullptr;
  if (view != nullptr || guards != nullptr || taken.arena) {
    bool is_kept = false;
    home.IfCache(pool.traits(), [&](Cache& cache) { is_kept = cache.IsKept(home.timeline()); });
    const Ticket last_use = taken.arena ? taken.arena->ticket()
                            : is_kept   ? state_.contexts.UnfencedTicket(home.context())
                                        : Ticket{&home.timeline(), epoch};
    entry.on_done = [=, start = taken.block.info.start, poisoned = taken.poisoned,
                     arena = std::weak_ptr(taken.arena)](std::vector<Extent>& extents) {
      if (guards != nullptr) guards->Retire(start, poisoned);
      if (view != nullptr) view->Vacate(last_use);
      if (const auto lasting = arena.lock()) lasting->Return(std::exchange(extents, {}));
    };
  }
  pool.pending().Push(std::move(entry));
}

Status Frees::DeclareUse(const Caller& caller, Address address) {
  Use use{caller.id, caller.handle, caller.context};
  use.declarer = state_.graphs.CallingThread();
  if (caller.capture) {
    const Ticket graph = caller.capture->hold()->ticket();
    use.graph = graph.timeline;
    use.graph_epoch = graph.epoch;
  }
  const auto add_use = [&](Address start) {
    return state_.shards.FindLive(start, [&](Shard&, Cache& cache, Cache::LiveEntry& entry) {
      cache.AddUse(entry, use);
      if (!caller.invalidated()) cache.traits().pool->AddUser(caller.context.device);
    });
  };
  if (add_use(state_.guards.SpanStart(address))) return {};
  const std::shared_ptr<Pool> pool = state_.pools.Containing(address);
  if (pool == nullptr) {
    return {Code::kInvalidValue, fmt::format("{:#x} was not allocated by Tarn", address.value())};
  }
  const std::optional<LiveBlock> block = BlockAround(state_, address);
  return block && add_use(block->span.start) ? Status() : NotLive(address);
}

// For an address at which no live block starts.
Frees::Freed Frees::Missing(Address address) {
  const std::shared_ptr<Pool> pool = state_.pools.Containing(address);
  if (pool == nullptr) return std::optional<BlockInfo>();
  const std::optional<LiveBlock> block = BlockAround(state_, address);
  if (!block || block->bytes.start >= address) return NotLive(address);
  const Address start = block->bytes.start;
  return Status(
      Code::kInvalidValue,
      fmt::format("{:#x} is {} bytes inside the block of {} at {:#x}", address.value(),
                  (address - start).count(), FormatSize(block->span.size), start.value()));
}

}  // namespace tarn
