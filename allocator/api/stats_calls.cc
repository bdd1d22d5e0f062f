// The C functions for statistics.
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

tarnPercentiles Export(const tarn::Percentiles& times) {
  return {Nanoseconds(times.p50), Nanoseconds(times.p90), Nanoseconds(times.p99)};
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
      .pages_created = stats.calls.pages.created,
      .pages_moved = stats.calls.pages.moved,
      .pages_released = stats.calls.pages.released,
      .driver_ns = Nanoseconds(stats.calls.pages.driver_time),
      .waits = stats.calls.pages.waits,
      .wait_ns = Nanoseconds(stats.calls.pages.wait_time),
      .graph_bytes = stats.graphs.count(),
      .paused_bytes = stats.paused.count(),
      .host_copy_bytes = stats.host_copy.count(),
      .host_buffer_bytes = stats.host_buffers.count(),
      .overflow_bytes = stats.overflow.live.count(),
      .peak_overflow_bytes = stats.overflow.peak_live.count(),
      .overflow_reserved_bytes = stats.overflow.reserved.count(),
      .overflow_limit_bytes = stats.overflow.limit.count(),
      .overflow_allocations = stats.overflow.allocations,
      .overflow_ns = static_cast<uint64_t>(stats.overflow.time.count()),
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
      .copy_time = Export(stats.times.copies),
      .stream_wait_time = Export(stats.times.waits),
      .host_wait_time = Export(stats.times.host_waits),
      .alloc_percentiles = Export(stats.times.allocate_percentiles),
      .free_percentiles = Export(stats.times.free_percentiles),
      .copied_bytes = stats.times.copied.count(),
      .pending_bytes = stats.pending.count(),
      .cached_bytes = stats.cached.count(),
      .pages_created = stats.counters.pages.created,
      .pages_moved = stats.counters.pages.moved,
      .pages_released = stats.counters.pages.released,
      .driver_ns = Nanoseconds(stats.counters.pages.driver_time),
      .waits = stats.counters.pages.waits,
      .wait_ns = Nanoseconds(stats.counters.pages.wait_time),
  };
}

tarnOpStats Export(const tarn::OpStats& stats) {
  return {static_cast<uint64_t>(stats.stream),       Keep(stats.name), Export(stats.time),
          static_cast<tarnActivity>(stats.activity), stats.flops,      stats.bytes.count()};
}

tarnMemorySample Export(const tarn::live::MemorySample& sample) {
  return {Nanoseconds(sample.time), static_cast<int64_t>(sample.device), sample.live.count(),
          sample.reserved.count()};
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

}  // namespace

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

cudaError_t tarnGetMemorySamplesSized(tarnMemorySample* rows, size_t capacity, size_t* count,
                                      size_t struct_size) {
  return Call(__func__, [&](Allocator&) {
    return WriteRows(tarn::api::MemorySamples(), rows, capacity, count, struct_size);
  });
}

cudaError_t tarnScopeGetStatsSized(tarnScope_t scope, tarnScopeStats* stats, size_t struct_size) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (stats == nullptr) return NullArgument("stats");
    TARN_TRY(read,
             allocator.profiler().ReadScope(tarn::ScopeId{reinterpret_cast<uintptr_t>(scope)}));
    Write(tarnScopeStats{read->live.count(), read->peak_live.count(), read->allocated.count(),
                         read->allocations},
          stats, struct_size);
    return {};
  });
}

cudaError_t tarnPointerGetInfoSized(const void* ptr, tarnPointerInfo* info, size_t struct_size) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (info == nullptr) return NullArgument("info");
    tarnPointerInfo found{};
    if (const auto block = allocator.Find(tarn::Address::Of(ptr)); block.pool != nullptr) {
      const tarn::DeviceId device = block.pool->device();
      found = {block.bytes.start.pointer(), block.bytes.size.count(), tarn::api::Wrap(block.pool),
               device == tarn::kHost ? -1 : static_cast<int>(device), block.is_on_host ? 1 : 0};
    }
    Write(found, info, struct_size);
    return {};
  });
}

cudaError_t tarnPoolResetPeaks(tarnPool_t pool) {
  return Call(__func__, [&](Allocator& allocator) { return allocator.ResetPeaks(Unwrap(pool)); });
}
