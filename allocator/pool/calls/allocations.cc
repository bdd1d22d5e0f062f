#include "allocator/pool/calls/allocations.h"

#include <fmt/format.h>

#include <cstdio>
#include <string>
#include <thread>
#include <utility>

#include "allocator/pool/calls/device_waits.h"
#include "allocator/pool/calls/inventory.h"
#include "allocator/profile/advice.h"

namespace tarn {
namespace {

constexpr std::string_view kZeroing = "zeroing a block";

// Whether the block is for the caller's stream or graph. If not, it is settled memory: the host
// obeys no stream.
bool IsOrdered(const Caller& caller, const Pool& pool) {
  return caller.id != kNoStream && pool.device() != kHost;
}

Bytes GuardsOf(const Pool& pool) { return pool.is_guarded() ? Guards::kBoth : Bytes(); }

// The stream is allocating, which ends the other uses of what it has dropped. Overflow's blocks
// are fenced at once, so that their memory can go back to the host.
void FreeDroppedOverflow(Shard& shard) {
  Timeline& timeline = shard.timeline();
  shard.AnyCache([&](Cache& cache) {
    if (cache.traits().overflow_of == nullptr || !cache.dropped()) return false;
    cache.FreeDropped(timeline);
    timeline.TicketFor(timeline.open());
    return false;
  });
}

}  // namespace

Result<Address> Allocations::Allocate(const Caller& caller, const Request& request, Pool* named,
                                      const CallStart* start) {
  if (caller.invalidated()) {
    return Status(Code::kCaptureInvalidated, "the stream's capture has been invalidated");
  }
  TARN_TRY(chosen, ChoosePool(caller, named));
  if ((*chosen)->is_shut()) return (*chosen)->RefuseAsPaused();
  TARN_TRY(served, ServeOrExplain(caller, **chosen, request));
  return Prepare(caller, *served, request, start);
}

// Gives the block its barrier, guards and zeros, and tells the observer.
Result<Address> Allocations::Prepare(const Caller& caller, Served served, const Request& request,
                                     const CallStart* start) {
  Pool& pool = *served.pool;
  const Bytes guards = GuardsOf(pool);
  state_.shards.NoteOwner(served.start, !IsOrdered(caller, pool) ? pool.settled()
                                        : caller.capture
                                            ? caller.capture->ArenaOf(pool.caches())->shard()
                                            : *caller.shard);
  if (Status separated = SeparateFromAliases(caller, pool, served.start); !separated.ok()) {
    frees_.Discard(served.start);
    return separated;
  }

  BlockInfo block{served.start,     request.size,  request.label,
                  pool.traits().id, pool.device(), IsOrdered(caller, pool) ? caller.id : kNoStream};
  if (caller.capture && !IsOrdered(caller, pool)) {
    const Ticket graph = caller.capture->hold()->ticket();
    const Use use{kGraphs, std::nullopt, caller.context, graph.timeline, graph.epoch};
    pool.settled().WithCache(pool.traits(),
                             [&](Cache& cache) { cache.AddUse(*cache.Live(served.start), use); });
  }
  const bool zeroes = request.contents == Contents::kZero || pool.ZeroesAtAllocation();
  const Gate::Pass pass = guards || zeroes ? pool.Touch() : nullptr;
  if ((guards || zeroes) && !pass) {
    frees_.Discard(served.start);
    return pool.RefuseAsPaused();
  }
  if (guards) {
    block.start = served.start + Guards::kFront;
    if (Status armed = state_.guards.Arm(block, caller.context); !armed.ok()) {
      frees_.Discard(served.start);
      return armed;
    }
  }
  if (start) state_.observer.OnAllocate(*start, block);
  if (zeroes) {
    if (Status zeroed = Zero(caller, pool, block); !zeroed.ok()) {
      if (start) state_.observer.OnFree(state_.observer.StartFree(), block, caller.id);
      frees_.Discard(block.start);
      return zeroed;
    }
  }
  return block.start;
}

Result<Pool*> Allocations::ChoosePool(const Caller& caller, Pool* named) {
  const DeviceId device = caller.context.device;
  Pool* const pool =
      named == nullptr && caller.capture ? caller.capture->chosen_pool().load() : named;
  if (pool == nullptr) return state_.pools.Default(device);
  if (pool->device() == kHost) return pool->traits().is_default ? state_.pools.Host(device) : pool;
  if (pool->device() == device) return pool;
  return Status(
      Code::kInvalidValue,
      fmt::format("the pool is on device {}, but {} device {}", static_cast<int>(pool->device()),
                  caller.id == kNoStream ? "the current one is" : "the stream is on",
                  static_cast<int>(device)));
}

// The device comes first for every request, with all that waiting and the handlers can bring.
Result<Allocations::Served> Allocations::ServeOrExplain(const Caller& caller, Pool& pool,
                                                        const Request& request) {
  FailedRequest failure{.size = request.size,
                        .stream = caller.id,
                        .device = pool.location(),
                        .headroom = pool.options().headroom,
                        .can_move = pool.can_move()};
  const bool is_sane = request.size <= kLargestRequest;
  for (int attempt = 1; is_sane; ++attempt) {
    TARN_TRY(block, Serve(caller, pool, request, failure));
    if (*block) return Served{&pool, *block};
    if (!state_.handlers.WantRetry(request.size, pool.location(), attempt)) break;
    state_.graphs.ReleaseGone();
  }
  if (is_sane && pool.overflow() != nullptr) {
    FailedRequest on_host{.size = request.size, .device = kHost};
    TARN_TRY(block, Serve(caller, *pool.overflow(), request, on_host));
    if (*block) {
      NoteOverflow(caller, pool, *block, failure);
      return Served{pool.overflow(), *block};
    }
    failure.timed_out |= on_host.timed_out;
  }
  pool.CountFailure();
  return Status(failure.timed_out ? Code::kTimeout : Code::kOutOfMemory,
                state_.observer.OnOutOfMemory(failure, MapMemory(state_, pool, caller.context)));
}

// Every free of such a block passes Frees::Take, which tells the meter.
void Allocations::NoteOverflow(const Caller& caller, Pool& full, Address block,
                               const FailedRequest& failure) {
  state_.shards.FindLive(
      block, [](Shard&, Cache& cache, Cache::LiveEntry& entry) { cache.Annotate(entry); });
  full.overflow()->meter().Add(failure.size);
  if (has_told_of_overflow_.exchange(true)) return;
  const std::string line = ExplainOverflow(failure, MapMemory(state_, full, caller.context));
  (void)std::fprintf(stderr, "tarn: %s\n", line.c_str());
}

Result<Address> Allocations::Serve(const Caller& caller, Pool& pool, Request request,
                                   FailedRequest& failure) {
  request.span = pool.SpanFor(request.size + GuardsOf(pool));
  // So that damage is reported soon after the free.
  if (pool.is_guarded()) (void)pool.pending().Drain();
  const bool ordered = IsOrdered(caller, pool);
  // Its free in stream order would leave it as it is.
  if (ordered) pool.NoteUnzeroedFree();
  if (ordered && caller.capture) return ServeInCapture(caller, pool, request, failure);
  Shard& shard = ordered ? *caller.shard : pool.settled();
  if (ordered) {
    shard.IfCache(pool.traits(), [&](Cache& cache) { cache.FreeDropped(shard.timeline()); });
  }
  if (caller.shard && caller.shard->timeline().fence_due()) {
    if (ordered) FreeDroppedOverflow(shard);
    caller.shard->Fence(pool.traits(), caller.handle);
  }
  if (pool.options().backing != Backing::kSeparate) {
    const Address block = shard.WithCache(
        pool.traits(), [&](Cache& cache) { return cache.Allocate(request, Heap::Search::kQuick); });
    if (block) return block;
  } else if (const PoolStats stats = pool.Stats();
             stats.cached > stats.allocated + kTuning.always_kept_whole) {
    // Such a pool reuses nothing.
    TARN_RETURN_IF_ERROR(trims_.Trim(pool, Bytes()));
  }
  return ServeMiss(pool,
                   {shard, caller.context, ordered ? std::optional(caller.handle) : std::nullopt},
                   request, failure);
}

Result<Address> Allocations::ServeMiss(Pool& pool, const Requester& requester,
                                       const Request& request, FailedRequest& failure) {
  TARN_RETURN_IF_ERROR(state_.fences.PollEarly(pool.device()).status());
  if (requester.stream && pool.waits_on_device()) {
    TARN_RETURN_IF_ERROR(TakeAllIfLarge(state_, pool, requester));
  }
  Shortage shortage;
  Result<Address> block = pool.Serve(requester, request, Effort::kBounded, shortage);
  return !block.ok() || *block ? std::move(block)
                               : shortages_.Serve(pool, requester, request, failure);
}

Result<Address> Allocations::ServeInCapture(const Caller& caller, Pool& pool,
                                            const Request& request, FailedRequest& failure) {
  Capture& capture = *caller.capture;
  TARN_TRY(now, capture.PointAfter(state_.driver, caller.frontier));
  now->stream = CapturingStream::Of(caller.handle, std::this_thread::get_id());
  Arena& arena = state_.graphs.ArenaFor(capture, pool.caches(), caller.context);
  const auto in_progress = [&] {
    std::vector<CaptureId> ids;
    for (const auto& each : state_.graphs.InProgress(pool.users())) ids.push_back(each->id());
    return ids;
  };
  const auto serve = [&] {
    return ServeMiss(pool, {arena.shard(), caller.context}, request, failure);
  };
  TARN_TRY(block, arena.Allocate(request, *now, in_progress, serve));
  const Address address = *block + (pool.is_guarded() ? Guards::kFront : Bytes());
  if (*block) capture.SetOrigin(address, {&arena, std::move(now->clock), *now->stream});
  return block;
}

// Puts a barrier between the last use of a moved page's home address and the first of its view.
Status Allocations::SeparateFromAliases(const Caller& caller, Pool& pool, Address start) {
  if (!pool.can_move() || pool.is_guarded() || !IsOrdered(caller, pool)) return {};
  Shard& shard = caller.capture ? caller.capture->ArenaOf(pool.caches())->shard() : *caller.shard;
  const std::optional<Epoch> last_use =
      shard.WithCache(pool.traits(), [&](Cache& cache) { return cache.LastUseIfInView(start); });
  if (caller.capture) {
    if (!last_use && !caller.capture->has_parked_bare_view()) return {};
    return state_.driver.Check(state_.driver.QueueBarrier(caller.handle), "moving pages");
  }
  Timeline& timeline = shard.timeline();
  if (last_use) timeline.RequestBarrier(timeline.TicketFor(*last_use).epoch);
  if (timeline.fence_due()) shard.Fence(pool.traits(), caller.handle);
  return {};
}

Status Allocations::Zero(const Caller& caller, Pool& pool, const BlockInfo& block) {
  if (IsOrdered(caller, pool)) {
    return caller.capture ? ZeroInCapture(caller, pool, {block.start, block.size})
                          : ZeroOnStream(caller, pool, block);
  }
  Driver& driver = state_.driver;
  TARN_TRY(stream, state_.contexts.ServiceStream(caller.context));
  TARN_RETURN_IF_ERROR(driver.Check(driver.Fill({block.start, block.size}, 0, *stream), kZeroing));
  TARN_RETURN_IF_ERROR(driver.Check(driver.SynchronizeStream(*stream), kZeroing));
  pool.settled().WithCache(pool.traits(),
                           [&](Cache& cache) { cache.counters().zeroed += block.size; });
  return {};
}

Status Allocations::ZeroOnStream(const Caller& caller, Pool& pool, const BlockInfo& block) {
  std::unique_ptr<Profiler::Span> span;
  if (profiler_.times_zeroing()) {
    TARN_TRY(begun, profiler_.BeginZeroing({caller.id, caller.handle, caller.context}, block.size));
    span = std::move(*begun);
  }
  const Code code = state_.driver.Fill({block.start, block.size}, 0, caller.handle);
  if (span != nullptr) TARN_RETURN_IF_ERROR(profiler_.End(std::move(span)));
  TARN_RETURN_IF_ERROR(state_.driver.Check(code, kZeroing));

  // The memset is Tarn's own work, so a free on another stream has to wait for it. The fence that
  // lets such a free finish costs a tenth of the memset.
  const Address start = state_.guards.SpanStart(block.start);
  caller.shard->WithCache(pool.traits(), [&](Cache& cache) {
    cache.SetLastUse(start, caller.shard->timeline().open());
    cache.counters().zeroed += block.size;
  });
  if (state_.shards.size() > 1) caller.shard->Fence(pool.traits(), caller.handle);
  return {};
}

// The memset becomes a node, which any reuse of the block has to follow.
Status Allocations::ZeroInCapture(const Caller& caller, Pool& pool, Range block) {
  Driver& driver = state_.driver;
  Capture& capture = *caller.capture;
  TARN_RETURN_IF_ERROR(driver.Check(driver.Fill(block, 0, caller.handle), kZeroing));
  std::optional<Capture::Origin> origin = capture.TakeOrigin(block.start);
  CaptureState state;
  TARN_RETURN_IF_ERROR(driver.Check(driver.GetCapture(caller.handle, state), kZeroing));
  TARN_TRY(after, capture.PointAfter(driver, state.frontier));
  if (origin)
    capture.SetOrigin(block.start, {origin->arena, std::move(after->clock), origin->stream});
  capture.hold()->shard().WithCache(pool.traits(),
                                    [&](Cache& cache) { cache.counters().zeroed += block.size; });
  return {};
}

}  // namespace tarn
