#include "allocator/pool/calls/allocations.h"

#include <fmt/format.h>

#include <thread>
#include <utility>

#include "allocator/pool/calls/inventory.h"

namespace tarn {
namespace {

constexpr std::string_view kZeroing = "zeroing a block";

// Whether the block is for the caller's stream or graph. If not, it is settled memory: the host
// obeys no stream.
bool IsOrdered(const Caller& caller, const Pool& pool) {
  return caller.id != kNoStream && pool.device() != kHost;
}

}  // namespace

Result<Address> Allocations::Allocate(const Caller& caller, const Wish& wish) {
  if (caller.invalidated()) {
    return Status(Code::kCaptureInvalidated, "the stream's capture has been invalidated");
  }
  TARN_TRY(chosen, ChoosePool(caller, wish.pool));
  Pool& pool = **chosen;
  const Bytes guards = pool.is_guarded() ? Guards::kBoth : Bytes();
  const Order order{wish.size, pool.SpanFor(std::min(wish.size, kLargestRequest) + guards),
                    wish.start ? wish.start->label : Label(), wish.word};
  // So that damage is reported soon after the free.
  if (guards) (void)pool.pending().Drain();
  // Its free in stream order would leave it as it is.
  if (IsOrdered(caller, pool)) pool.NoteUnzeroedFree();
  TARN_TRY(start, ServeOrExplain(caller, pool, order));
  services_.shards.NoteOwner(*start, !IsOrdered(caller, pool) ? pool.settled()
                                     : caller.capture ? caller.capture->ArenaOf(pool)->shard()
                                                      : *caller.shard);
  if (Status separated = SeparateFromAliases(caller, pool, *start); !separated.ok()) {
    frees_.Discard(*start);
    return separated;
  }

  BlockInfo block{*start,        order.size,    order.label,
                  pool.tag().id, pool.device(), IsOrdered(caller, pool) ? caller.id : kNoStream};
  if (caller.capture && !IsOrdered(caller, pool)) {
    const Ticket graph = caller.capture->life()->ticket();
    const Use use{kGraphs, std::nullopt, caller.context, graph.timeline, graph.epoch};
    pool.settled().WithCache(pool.tag(),
                             [&](Cache& cache) { cache.AddUse(*cache.Live(*start), use); });
  }
  if (guards) {
    block.start = *start + Guards::kFront;
    if (Status armed = services_.guards.Arm(block, caller.context); !armed.ok()) {
      frees_.Discard(*start);
      return armed;
    }
  }
  if (wish.start) services_.observer.OnAllocate(*wish.start, block);
  if (wish.contents == Contents::kZero || pool.ZeroesAtAllocation()) {
    if (Status zeroed = Zero(caller, pool, block); !zeroed.ok()) {
      if (wish.start) services_.observer.OnFree(services_.observer.StartFree(), block, caller.id);
      frees_.Discard(block.start);
      return zeroed;
    }
  }
  return block.start;
}

Result<Pool*> Allocations::ChoosePool(const Caller& caller, Pool* wished) {
  const DeviceId device = caller.context.device;
  Pool* const pool =
      wished == nullptr && caller.capture ? caller.capture->chosen_pool().load() : wished;
  if (pool == nullptr) return services_.pools.Default(device);
  if (pool->device() == kHost) return pool->tag().is_default ? services_.pools.Host(device) : pool;
  if (pool->device() == device) return pool;
  return Status(
      Code::kInvalidValue,
      fmt::format("the pool is on device {}, but {} device {}", static_cast<int>(pool->device()),
                  caller.id == kNoStream ? "the current one is" : "the stream is on",
                  static_cast<int>(device)));
}

Result<Address> Allocations::ServeOrExplain(const Caller& caller, Pool& pool, const Order& order) {
  FailedRequest failure{.size = order.size,
                        .stream = caller.id,
                        .device = pool.device(),
                        .headroom = pool.options().headroom,
                        .can_move = pool.can_move()};
  for (int attempt = 1; order.size <= kLargestRequest; ++attempt) {
    Result<Address> block = Serve(caller, pool, order, failure);
    if (!block.ok() || *block) return block;
    if (!services_.handlers.WantRetry(order.size, pool.device(), attempt)) break;
    services_.graphs.Reap();
  }
  pool.CountFailure();
  return Status(
      failure.timed_out ? Code::kTimeout : Code::kOutOfMemory,
      services_.observer.OnOutOfMemory(failure, MapMemory(services_, pool, caller.context)));
}

Result<Address> Allocations::Serve(const Caller& caller, Pool& pool, const Order& order,
                                   FailedRequest& failure) {
  const bool ordered = IsOrdered(caller, pool);
  if (ordered && caller.capture) return ServeInCapture(caller, pool, order, failure);
  Shard& shard = ordered ? *caller.shard : pool.settled();
  if (ordered) {
    shard.handle().store(caller.handle, std::memory_order_relaxed);
    shard.IfCache(pool.tag(), [&](Cache& cache) { cache.FreeDropped(shard.timeline()); });
  }
  if (caller.shard && caller.shard->timeline().fence_due()) {
    caller.shard->Fence(pool.tag(), caller.handle);
  }
  if (pool.options().backing != Backing::kSeparate) {
    const Address block = shard.WithCache(
        pool.tag(), [&](Cache& cache) { return cache.Allocate(order, Heap::Search::kQuick); });
    if (block) return block;
  } else if (const PoolStats stats = pool.Stats(); stats.cached > stats.allocated + MiB(256)) {
    // Such a pool reuses nothing.
    TARN_RETURN_IF_ERROR(recovery_.Trim(pool, Bytes()));
  }
  return recovery_.Allocate(pool, {shard, caller.context, order},
                            ordered ? std::optional(caller.handle) : std::nullopt, failure);
}

Result<Address> Allocations::ServeInCapture(const Caller& caller, Pool& pool, const Order& order,
                                            FailedRequest& failure) {
  Capture& capture = *caller.capture;
  TARN_TRY(now, capture.PointAfter(services_.driver, caller.frontier));
  now->stream = CapturingStream::Of(caller.handle, std::this_thread::get_id());
  Arena& arena = services_.graphs.ArenaFor(capture, pool, caller.context);
  const auto in_progress = [&] {
    std::vector<CaptureId> ids;
    for (const auto& each : services_.graphs.InProgress(pool.users())) ids.push_back(each->id());
    return ids;
  };
  TARN_TRY(block,
           arena.Allocate(order, caller.context, *now, in_progress, [&](const Request& miss) {
             return recovery_.Allocate(pool, miss, std::nullopt, failure);
           }));
  const Address address = *block + (pool.is_guarded() ? Guards::kFront : Bytes());
  if (*block) capture.SetBirth(address, {&arena, std::move(now->clock), *now->stream});
  return block;
}

// Puts a barrier between the last use of a moved page's home address and the first of its view.
Status Allocations::SeparateFromAliases(const Caller& caller, Pool& pool, Address start) {
  if (!pool.can_move() || pool.is_guarded() || !IsOrdered(caller, pool)) return {};
  Shard& shard = caller.capture ? caller.capture->ArenaOf(pool)->shard() : *caller.shard;
  const std::optional<Epoch> last_use =
      shard.WithCache(pool.tag(), [&](Cache& cache) { return cache.LastUseIfInView(start); });
  if (caller.capture) {
    if (!last_use && !caller.capture->has_parked_bare_view()) return {};
    return services_.driver.Check(services_.driver.QueueBarrier(caller.handle), "moving pages");
  }
  Timeline& timeline = shard.timeline();
  if (last_use) timeline.RequestBarrier(timeline.TicketFor(*last_use).epoch);
  if (timeline.fence_due()) shard.Fence(pool.tag(), caller.handle);
  return {};
}

Status Allocations::Zero(const Caller& caller, Pool& pool, const BlockInfo& block) {
  if (IsOrdered(caller, pool)) {
    return caller.capture ? ZeroInCapture(caller, pool, {block.start, block.size})
                          : ZeroOnStream(caller, pool, block);
  }
  Driver& driver = services_.driver;
  TARN_TRY(stream, services_.contexts.ServiceStream(caller.context));
  TARN_RETURN_IF_ERROR(driver.Check(driver.Fill({block.start, block.size}, 0, *stream), kZeroing));
  TARN_RETURN_IF_ERROR(driver.Check(driver.SynchronizeStream(*stream), kZeroing));
  pool.settled().WithCache(pool.tag(),
                           [&](Cache& cache) { cache.counters().zeroed += block.size; });
  return {};
}

Status Allocations::ZeroOnStream(const Caller& caller, Pool& pool, const BlockInfo& block) {
  std::unique_ptr<Profiler::Span> span;
  if (profiler_.times_zeroing()) {
    TARN_TRY(begun, profiler_.BeginZeroing({caller.id, caller.handle, caller.context}, block.size));
    span = std::move(*begun);
  }
  const Code code = services_.driver.Fill({block.start, block.size}, 0, caller.handle);
  if (span != nullptr) TARN_RETURN_IF_ERROR(profiler_.End(std::move(span)));
  TARN_RETURN_IF_ERROR(services_.driver.Check(code, kZeroing));

  // The memset is Tarn's own work, so a free on another stream has to wait for it. The fence that
  // lets such a free finish costs a tenth of the memset.
  const Address start = services_.guards.SpanStart(block.start);
  caller.shard->WithCache(pool.tag(), [&](Cache& cache) {
    cache.SetLastUse(start, caller.shard->timeline().open());
    cache.counters().zeroed += block.size;
  });
  if (services_.shards.size() > 1) caller.shard->Fence(pool.tag(), caller.handle);
  return {};
}

// The memset becomes a node, which any reuse of the block has to follow.
Status Allocations::ZeroInCapture(const Caller& caller, Pool& pool, Range block) {
  Driver& driver = services_.driver;
  Capture& capture = *caller.capture;
  TARN_RETURN_IF_ERROR(driver.Check(driver.Fill(block, 0, caller.handle), kZeroing));
  std::optional<Capture::Birth> birth = capture.TakeBirth(block.start);
  CaptureState state;
  TARN_RETURN_IF_ERROR(driver.Check(driver.GetCapture(caller.handle, state), kZeroing));
  TARN_TRY(after, capture.PointAfter(driver, state.frontier));
  if (birth) capture.SetBirth(block.start, {birth->arena, std::move(after->clock), birth->stream});
  capture.life()->shard().WithCache(pool.tag(),
                                    [&](Cache& cache) { cache.counters().zeroed += block.size; });
  return {};
}

}  // namespace tarn
