// Allocations that miss the cache, are zeroed or timed, or name no stream.
#include <fmt/format.h>

#include "allocator/pool/allocator.h"

namespace tarn {
namespace {

Status CheckSameDevice(const Pool& pool, DeviceId device, std::string_view what) {
  if (pool.device() == device) return {};
  return {Code::kInvalidValue,
          fmt::format("the pool is on device {}, but {} device {}", static_cast<int>(pool.device()),
                      what, static_cast<int>(device))};
}

}  // namespace

Result<Address> Allocator::AllocateSlowly(Bytes size, StreamHandle stream, Contents contents,
                                          Pool* pool) {
  const bool timed = timing();
  const Duration start = timed ? driver_.Now() : Duration();
  TARN_TRY(caller, Resolve(stream));
  if (!size) return Address();
  if (caller->shard == nullptr) {
    return Status(Code::kCaptureUnsupported, "cannot allocate on a stream that is capturing");
  }
  Shard& shard = *caller->shard;
  if (pool == nullptr) {
    TARN_TRY(by_default, pools_.Default(shard.context().device));
    pool = *by_default;
  }
  TARN_RETURN_IF_ERROR(CheckSameDevice(*pool, shard.context().device, "the stream is on"));
  if (shard.timeline().fence_due()) shard.Fence(pool->tag(), stream);

  TARN_TRY(block, Serve(*pool, {shard, shard.context(), size}, caller->stream.id, stream));
  if (timed) profiler_.AddHostTime(caller->stream, &StreamTimes::allocate, driver_.Now() - start);
  if (Zeroes(contents, pool)) {
    if (Status zeroed = Zero(*caller, *pool, {*block, size}); !zeroed.ok()) {
      (void)FreeOnStream(*caller, *block);
      return zeroed;
    }
  }
  return block;
}

Result<Address> Allocator::Allocate(Bytes size, Pool* pool) {
  const bool timed = timing();
  const Duration start = timed ? driver_.Now() : Duration();
  TARN_TRY(context, CurrentContext());
  if (!size) return Address();
  TARN_TRY(chosen, pool != nullptr ? pool : pools_.Default(context->device));
  pool = *chosen;
  TARN_RETURN_IF_ERROR(CheckSameDevice(*pool, context->device, "the current one is"));

  TARN_TRY(block, Serve(*pool, {pool->settled(), *context, size}, kNoStream, std::nullopt));
  if (timed) {
    profiler_.AddHostTime({kNoStream, {}, *context}, &StreamTimes::allocate, driver_.Now() - start);
  }
  if (Zeroes(Contents::kAny, pool)) {
    if (Status zeroed = contexts_.ZeroNow(*context, {*block, size}); !zeroed.ok()) {
      (void)Free(*block);
      return zeroed;
    }
    pool->settled().WithCache(pool->tag(), [&](Cache& cache) { cache.counters().zeroed += size; });
  }
  return block;
}

Result<Address> Allocator::Serve(Pool& pool, const Request& request, StreamId id,
                                 std::optional<StreamHandle> stream) {
  if (const Address block = request.shard.TryAllocate(id, &pool, request.size)) return block;
  if (request.size > kLargestRequest) return OutOfMemory(pool, request.size, "no device has that");
  return recovery_.Allocate(pool, request, stream);
}

Status Allocator::Zero(const Caller& caller, Pool& pool, Range range) {
  std::unique_ptr<Profiler::Span> span;
  if (timing()) {
    TARN_TRY(begun, profiler_.Begin(caller.stream, Profiler::Work::kZero, {}));
    span = std::move(*begun);
  }
  const Code code = driver_.Fill(range, 0, caller.stream.handle);
  TARN_RETURN_IF_ERROR(EndOp(std::move(span)));
  TARN_RETURN_IF_ERROR(driver_.Check(code, "zeroing a block"));

  // The memset is Tarn's own work, so a free on another stream has to wait for it. The fence that
  // lets such a free finish costs a tenth of the memset.
  Timeline& timeline = caller.shard->timeline();
  caller.shard->WithCache(pool.tag(), [&](Cache& cache) {
    cache.SetLastUse(range.start, timeline.open());
    cache.counters().zeroed += range.size;
  });
  if (shards_.size() > 1) caller.shard->Fence(pool.tag(), caller.stream.handle);
  return {};
}

}  // namespace tarn
