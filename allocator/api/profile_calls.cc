// The C functions for timing and statistics.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <string>

#include "allocator/api/handles.h"
#include "allocator/api/process.h"

using tarn::Allocator;
using tarn::Status;
using tarn::api::Call;
using tarn::api::NullArgument;
using tarn::api::Unwrap;

namespace {

// A copy of `text` that lives until exit.
const char* Keep(const std::string& text) {
  static tarn::Mutex mutex;
  static auto& kept = *new std::set<std::string>();
  const tarn::Guard guard(mutex);
  return kept.insert(text).first->c_str();
}

uint64_t Nanoseconds(tarn::Duration time) { return static_cast<uint64_t>(time.count()); }

tarnTiming Export(const tarn::Timing& timing) {
  return {timing.calls, Nanoseconds(timing.total), Nanoseconds(timing.min),
          Nanoseconds(timing.max)};
}

tarnStats Export(const tarn::PoolStats& stats) {
  return {
      .live_bytes = stats.calls.live.count(),
      .peak_live_bytes = stats.calls.peak_live.count(),
      .allocated_bytes = stats.allocated.count(),
      .pending_bytes = stats.pending.count(),
      .cached_bytes = stats.cached.count(),
      .reserved_bytes = stats.reserved.count(),
      .peak_reserved_bytes = stats.peak_reserved.count(),
      .limit_bytes = stats.limit.count(),
      .zeroed_bytes = stats.calls.zeroed.count(),
      .allocations = stats.calls.allocations,
      .frees = stats.calls.frees,
      .cache_hits = stats.calls.allocations - stats.calls.misses,
      .failed_allocations = stats.failed_allocations,
      .fences = stats.calls.fences,
      .pages_created = stats.pages.created,
      .pages_moved = stats.pages.moved,
      .pages_released = stats.pages.released,
      .driver_ns = Nanoseconds(stats.pages.driver_time),
      .waits = stats.waits,
      .wait_ns = Nanoseconds(stats.wait_time),
  };
}

tarnStreamStats Export(const tarn::StreamStats& stats) {
  return {
      .stream_id = static_cast<uint64_t>(stats.id),
      .name = Keep(stats.name),
      .device = static_cast<int>(stats.device),
      .live_bytes = stats.counters.live.count(),
      .peak_live_bytes = stats.counters.peak_live.count(),
      .zeroed_bytes = stats.counters.zeroed.count(),
      .allocations = stats.counters.allocations,
      .frees = stats.counters.frees,
      .cache_hits = stats.counters.allocations - stats.counters.misses,
      .fences = stats.counters.fences,
      .alloc_time = Export(stats.times.allocate),
      .free_time = Export(stats.times.free),
      .zero_time = Export(stats.times.zero),
      .op_time = Export(stats.times.ops),
  };
}

tarnOpStats Export(const tarn::OpStats& stats) {
  return {static_cast<uint64_t>(stats.stream), Keep(stats.name), Export(stats.time)};
}

// The caller's structure may be an older, shorter one, or a newer one, whose extra fields read 0.
template <typename Struct>
void Write(const Struct& value, void* out, size_t struct_size) {
  std::memset(out, 0, struct_size);
  std::memcpy(out, &value, std::min(struct_size, sizeof value));
}

template <typename Row>
Status WriteRows(const std::vector<Row>& rows, void* out, size_t capacity, size_t* count,
                 size_t struct_size) {
  if (count == nullptr) return NullArgument("count");
  if (out == nullptr && capacity != 0) return NullArgument("rows");
  *count = rows.size();
  for (size_t i = 0; i < std::min(capacity, rows.size()); ++i) {
    Write(Export(rows[i]), static_cast<char*>(out) + i * struct_size, struct_size);
  }
  return {};
}

cudaError_t BeginOp(tarnOp_t* op, const char* name, tarn::StreamHandle stream) {
  return Call("tarnOpBegin", [&](Allocator& allocator) -> Status {
    if (op == nullptr) return NullArgument("op");
    *op = nullptr;
    if (name == nullptr) return NullArgument("name");
    if (!allocator.profiler().times_zeroing()) return {};
    TARN_TRY(described, allocator.Describe(stream));
    TARN_TRY(span, allocator.profiler().BeginOp(*described, {.name = name}));
    *op = reinterpret_cast<tarnOp_t>(span->release());
    return {};
  });
}

}  // namespace

cudaError_t tarnSetTiming(tarnTimingLevel level) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (level != tarnTimingOff && level != tarnTimingOps) {
      return {tarn::Code::kInvalidValue,
              fmt::format("{} is not a timing level", static_cast<int>(level))};
    }
    allocator.profiler().SetTiming(level == tarnTimingOps ? tarn::TimingLevel::kOps : tarn::TimingLevel::kOff);
    return {};
  });
}

TARN_DEFINE_FOR_BOTH_STREAMS(tarnOpBegin, (tarnOp_t * op, const char* name, cudaStream_t stream),
                             BeginOp(op, name, Unwrap(stream, zero)));

cudaError_t tarnOpEnd(tarnOp_t op) {
  using Span = tarn::Profiler::Span;
  return Call(__func__, [&](Allocator& allocator) {
    if (op == nullptr) return Status();
    return allocator.profiler().End(std::unique_ptr<Span>(reinterpret_cast<Span*>(op)));
  });
}

cudaError_t tarnPoolGetStatsSized(tarnPool_t pool, tarnStats* stats, size_t struct_size) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (stats == nullptr) return NullArgument("stats");
    TARN_TRY(read, allocator.Stats(Unwrap(pool)));
    Write(Export(*read), stats, struct_size);
    return {};
  });
}

cudaError_t tarnGetStreamStatsSized(tarnStreamStats* rows, size_t capacity, size_t* count,
                                    size_t struct_size) {
  return Call(__func__, [&](Allocator& allocator) {
    return WriteRows(allocator.StatsByStream(), rows, capacity, count, struct_size);
  });
}

cudaError_t tarnGetOpStatsSized(tarnOpStats* rows, size_t capacity, size_t* count,
                                size_t struct_size) {
  return Call(__func__, [&](Allocator& allocator) {
    return WriteRows(allocator.profiler().Ops(), rows, capacity, count, struct_size);
  });
}

cudaError_t tarnPoolResetPeaks(tarnPool_t pool) {
  return Call(__func__, [&](Allocator& allocator) { return allocator.ResetPeaks(Unwrap(pool)); });
}
