// Frees that involve another stream or the whole device, or that turn out to be mistakes.
#include <fmt/format.h>

#include <algorithm>

#include "allocator/base/size_text.h"
#include "allocator/pool/allocator.h"

namespace tarn {
namespace {

Status NotLive(Address address, std::string_view why) {
  return {Code::kInvalidValue, fmt::format("{:#x} {}", address.value(), why)};
}

Status AlreadyFree(Address address) {
  return NotLive(address, "is not in a live block; it may have been freed already");
}

Status ForeignFreeResult(Driver& driver, Code code, Address address) {
  if (code == Code::kInvalidValue)
    return NotLive(address, "was allocated by neither Tarn nor CUDA");
  return driver.Check(code, "freeing the driver's pointer");
}

// Sends a detached block to `home`, where it has the closed `epoch`, once `tickets` are done.
void Deliver(Detached block, std::vector<Ticket> tickets, Shard& home, Epoch epoch) {
  if (block.view != nullptr) {
    std::vector<Ticket> last_uses = tickets;
    last_uses.push_back({&home.timeline(), epoch});
    block.view->Vacate(std::move(last_uses));
  }
  block.pool->pending().Push({std::move(block.extents), std::move(tickets), &home, epoch});
}

}  // namespace

Status Allocator::FreeSlowly(Address block, StreamHandle stream) {
  if (!block) return {};
  const bool timed = timing();
  const Duration start = timed ? driver_.Now() : Duration();
  TARN_TRY(caller, Resolve(stream));
  if (caller->shard == nullptr) {
    if (InAnyPool(block)) {
      return {Code::kCaptureUnsupported, "cannot free on a stream that is capturing"};
    }
    return ForeignFreeResult(driver_, driver_.FreePlainAsync(block, stream), block);
  }
  TARN_RETURN_IF_ERROR(FreeOnStream(*caller, block));
  if (timed) profiler_.AddHostTime(caller->stream, &StreamTimes::free, driver_.Now() - start);
  return {};
}

Status Allocator::FreeOnStream(const Caller& caller, Address block) {
  Shard& shard = *caller.shard;
  const StreamHandle stream = caller.stream.handle;
  if (FreeInOrder(shard, caller.stream.id, block, stream)) return {};

  std::optional<Detached> detached;
  std::vector<Ticket> tickets;
  bool crosses_streams = false;
  shards_.Search(shard, [&](Shard& owner, Cache& cache) {
    detached = cache.Detach(block);
    crosses_streams = &owner != &shard;
    // The block's previous use was ordered only on the stream that allocated it. A user who never
    // touched the block has no reason to order this stream after that one.
    if (detached && crosses_streams)
      tickets.push_back(owner.timeline().TicketFor(detached->last_use));
    return detached.has_value();
  });
  if (!detached) {
    TARN_RETURN_IF_ERROR(CheckForeign(block));
    return ForeignFreeResult(driver_, driver_.FreePlainAsync(block, stream), block);
  }

  Pool& pool = *detached->pool;
  for (const StreamInCall& use : detached->uses) {
    if (use.id != caller.stream.id) tickets.push_back(FenceUse(pool, use));
  }
  bool fence_now = false;
  shard.WithCache(pool.tag(), [&](Cache& cache) {
    ++cache.counters().frees;
    if (crosses_streams) cache.gate().Open();
    fence_now = cache.gate().is_open();
  });
  if (pool.device() != shard.context().device) {
    pool.AddUser(shard.context().device);
    tickets.push_back(shard.Fence(pool.tag(), stream));
    Deliver(*std::move(detached), std::move(tickets), pool.settled(), kSettled);
    return {};
  }
  // A pending block reaches the cache after this call, too late for the gate to fence it.
  const bool will_pend = !std::ranges::all_of(tickets, &Ticket::done);
  const Ticket own =
      fence_now && will_pend ? shard.Fence(pool.tag(), stream) : shard.timeline().Close();
  Deliver(*std::move(detached), std::move(tickets), shard, own.epoch);
  if (shard.timeline().fence_due()) shard.Fence(pool.tag(), stream);
  return {};
}

// The handle of a default stream may mean another stream in this thread than where it was declared.
// Then the block waits for that stream's next call.
Ticket Allocator::FenceUse(Pool& pool, const StreamInCall& use) {
  const PinnedShard shard = shards_.PinOrAdd(use.id, use.context);
  StreamState state;
  if (driver_.Identify(use.handle, state) == Code::kOk && !state.capturing && state.id == use.id) {
    return shard->Fence(pool.tag(), use.handle);
  }
  return shard->timeline().TicketFor(shard->timeline().open());
}

Status Allocator::Free(Address block) {
  const bool timed = timing();
  const Duration start = timed ? driver_.Now() : Duration();
  // Freeing null still makes a context, because programs call cudaFree(0) for that.
  TARN_TRY(context, CurrentContext());
  if (!block) return {};
  TARN_TRY(by_default, pools_.Default(context->device));
  Pool* pool = nullptr;
  Shard* owner = nullptr;
  shards_.Search((*by_default)->settled(), [&](Shard& shard, Cache& cache) {
    if (!cache.Holds(block)) return false;
    pool = cache.tag().pool;
    owner = &shard;
    return true;
  });
  if (pool == nullptr) {
    TARN_RETURN_IF_ERROR(CheckForeign(block));
    return ForeignFreeResult(driver_, driver_.FreePlain(block), block);
  }
  TARN_RETURN_IF_ERROR(FreeAfterDevice(*pool, *owner, block));
  if (timed) {
    profiler_.AddHostTime({kNoStream, {}, {.device = pool->device()}}, &StreamTimes::free,
                          driver_.Now() - start);
  }
  return {};
}

// The wait or the fence comes first, so that if it fails the block is still live.
Status Allocator::FreeAfterDevice(Pool& pool, Shard& owner, Address block) {
  std::vector<Ticket> tickets;
  if (pool.options().free == FreePolicy::kDefer) {
    TARN_TRY(fenced, contexts_.Tickets(pool.users()));
    tickets = std::move(*fenced);
  } else {
    TARN_RETURN_IF_ERROR(contexts_.Synchronize(pool.users()));
  }
  std::optional<Detached> detached;
  owner.IfCache(pool.tag(), [&](Cache& cache) { detached = cache.Detach(block); });
  if (!detached) return AlreadyFree(block);
  pool.settled().WithCache(pool.tag(), [](Cache& cache) { ++cache.counters().frees; });
  Bytes size;
  for (const Extent& extent : detached->extents) size += extent.range.size;
  Deliver(*std::move(detached), tickets, pool.settled(), kSettled);
  // The block is freed whatever this finds; a sticky error shows in the next call.
  (void)recovery_.BoundDeferred(pool, tickets, size);
  return {};
}

Status Allocator::RecordStream(Address address, StreamHandle stream) {
  if (!address) return {};
  TARN_TRY(caller, Resolve(stream));
  if (caller->shard == nullptr) {
    return {Code::kCaptureUnsupported, "cannot declare a use on a stream that is capturing"};
  }
  const auto add_use = [&](Address start) {
    return shards_.Search(*caller->shard, [&](Shard&, Cache& cache) {
      if (!cache.AddUse(start, caller->stream)) return false;
      cache.tag().pool->AddUser(caller->stream.context.device);
      return true;
    });
  };
  if (add_use(address)) return {};
  if (!InAnyPool(address)) return NotLive(address, "was not allocated by Tarn");
  const std::optional<Range> block = BlockAround(address);
  return block && add_use(block->start) ? Status() : AlreadyFree(address);
}

Status Allocator::CheckForeign(Address address) {
  if (!InAnyPool(address)) return {};
  const std::optional<Range> block = BlockAround(address);
  if (!block || block->start == address) return AlreadyFree(address);
  return NotLive(address, fmt::format("is {} bytes inside the block of {} at {:#x}",
                                      (address - block->start).count(), FormatSize(block->size),
                                      block->start.value()));
}

std::optional<Range> Allocator::BlockAround(Address address) {
  std::optional<Range> block;
  for (Shard& shard : shards_.all()) {
    if (shard.AnyCache([&](Cache& cache) { return (block = cache.BlockAround(address)); })) break;
  }
  return block;
}

bool Allocator::InAnyPool(Address address) {
  return std::ranges::any_of(pools_.Snapshot(),
                             [&](const auto& pool) { return pool->Contains(address); });
}

}  // namespace tarn
