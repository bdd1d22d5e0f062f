#include "allocator/pool/allocator.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "allocator/base/size_text.h"

namespace tarn {

Allocator::Allocator(Driver& driver, const Options& options)
    : driver_(driver),
      options_(options),
      timing_(options.timing),
      shards_(driver),
      contexts_(driver, shards_),
      pools_(driver, shards_, options),
      recovery_(driver, contexts_, pools_),
      profiler_(driver) {}

Allocator::~Allocator() { (void)contexts_.Synchronize(DeviceSet().set()); }

Status Allocator::TrimTo(Bytes keep, Pool* pool) {
  if (pool != nullptr) return recovery_.Trim(*pool, keep);
  Status first_failure;
  for (const auto& each : pools_.Snapshot()) {
    Status status = recovery_.Trim(*each, keep);
    if (first_failure.ok()) first_failure = std::move(status);
  }
  return first_failure;
}

Status Allocator::DestroyPool(Pool* pool) {
  const std::shared_ptr<Pool> found = pools_.Find(pool);
  if (found == nullptr || found->tag().is_default) {
    return {Code::kInvalidValue, "only a pool from tarnPoolCreate can be destroyed, and only once"};
  }
  if (const Bytes live = pool->Stats().calls.live) {
    return {Code::kInvalidValue,
            fmt::format("the pool still has {} in live blocks", FormatSize(live))};
  }
  TARN_RETURN_IF_ERROR(contexts_.Synchronize(pool->users()));
  pools_.Remove(pool);
  return {};
}

Status Allocator::DestroyStream(StreamHandle stream) {
  if (stream <= kPerThreadStream) {
    return {Code::kInvalidHandle, "a default stream cannot be destroyed"};
  }
  StreamState state;
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.Identify(stream, state), "identifying the stream"));
  if (!state.capturing) {
    if (const PinnedShard shard = shards_.Pin(state.id)) shard->timeline().Fence(stream);
  }
  return driver_.Check(driver_.DestroyStream(stream), "destroying the stream");
}

Status Allocator::NameStream(StreamHandle stream, std::string_view name) {
  TARN_TRY(caller, Resolve(stream));
  if (caller->shard == nullptr) {
    return {Code::kCaptureUnsupported, "a stream cannot be named while it is capturing"};
  }
  profiler_.Name(caller->stream, name);
  return {};
}

Result<std::unique_ptr<Profiler::Span>> Allocator::BeginOp(std::string_view name,
                                                           StreamHandle stream) {
  if (!timing()) return std::unique_ptr<Profiler::Span>();
  TARN_TRY(caller, Resolve(stream));
  if (caller->shard == nullptr) return std::unique_ptr<Profiler::Span>();
  return profiler_.Begin(caller->stream, Profiler::Work::kOp, name);
}

Status Allocator::EndOp(std::unique_ptr<Profiler::Span> span) {
  return span != nullptr ? profiler_.End(std::move(span)) : Status();
}

Result<PoolStats> Allocator::Stats(Pool* pool) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  return (*chosen)->Stats();
}

Status Allocator::ResetPeaks(Pool* pool) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  (*chosen)->ResetPeaks();
  return {};
}

std::vector<StreamStats> Allocator::StatsByStream() {
  std::map<std::pair<DeviceId, StreamId>, StreamStats> rows;
  for (StreamStats& row : profiler_.Streams()) rows[{row.device, row.id}] = std::move(row);
  for (Shard& shard : shards_.all()) {
    const StreamStats counted = shard.Stats();
    if (counted.id == kNoStream && counted.counters.allocations + counted.counters.frees == 0) {
      continue;
    }
    rows.try_emplace({counted.device, counted.id}, counted).first->second.counters =
        counted.counters;
  }
  std::vector<StreamStats> list;
  list.reserve(rows.size());
  for (auto& [key, row] : rows) list.push_back(std::move(row));
  return list;
}

void Allocator::CheckInvariants() {
  for (const auto& pool : pools_.Snapshot()) pool->CheckInvariants();
}

Result<Allocator::Caller> Allocator::Resolve(StreamHandle stream) {
  constexpr std::string_view kDoing = "identifying the stream";
  StreamState state;
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.Identify(stream, state), kDoing));
  if (state.capturing) return Caller{{kNoStream, stream, {}}, nullptr};
  PinnedShard shard = shards_.Pin(state.id);
  if (shard == nullptr) {
    Context context;
    TARN_RETURN_IF_ERROR(driver_.Check(driver_.StreamContext(stream, context), kDoing));
    TARN_RETURN_IF_ERROR(CheckDeviceNumber(context.device));
    contexts_.Add(context);
    shard = shards_.PinOrAdd(state.id, context);
  }
  const StreamInCall resolved{state.id, stream, shard->context()};
  return Caller{resolved, std::move(shard)};
}

Result<Context> Allocator::CurrentContext() {
  Context context;
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.CurrentContext(context), "finding the device"));
  TARN_RETURN_IF_ERROR(CheckDeviceNumber(context.device));
  contexts_.Add(context);
  return context;
}

Result<Pool*> Allocator::PoolOrDefault(Pool* pool) {
  if (pool != nullptr) return pool;
  TARN_TRY(context, CurrentContext());
  return pools_.Default(context->device);
}

}  // namespace tarn
