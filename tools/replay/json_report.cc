#include <nlohmann/json.hpp>

#include "tools/replay/report.h"

namespace tarn::replay {
namespace {

using Json = nlohmann::ordered_json;

Json StreamJson(const StreamStats& stream, DeviceKind device) {
  const StreamCounters& counters = stream.counters;
  Json json = {{"stream", stream.name},           {"allocations", counters.allocations},
               {"frees", counters.frees},         {"peak_live_bytes", counters.peak_live.count()},
               {"cache_misses", counters.misses}, {"fences", counters.fences}};
  if (device == DeviceKind::kGpu) {
    json["alloc_ns"] = stream.times.allocate.total.count();
    json["free_ns"] = stream.times.free.total.count();
  }
  return json;
}

}  // namespace

std::string JsonReport(const Summary& summary) {
  const PoolStats& pool = summary.pool;
  Json json = {{"device", summary.device.kind == DeviceKind::kSim ? "sim" : "gpu"},
               {"capacity_bytes", summary.device.capacity.count()},
               {"limit_bytes", pool.limit == Bytes::Max() ? Json() : Json(pool.limit.count())},
               {"lag_events", summary.device.lag},
               {"events", summary.rows.events},
               {"peak_live_bytes", summary.peak_live.count()},
               {"peak_reserved_bytes", pool.peak_reserved.count()},
               {"failed_allocations", summary.failed_allocations},
               {"overflow_allocations", pool.overflow.allocations},
               {"peak_overflow_bytes", pool.overflow.peak_live.count()},
               {"overflow_needed_bytes",
                summary.overflow_needed ? Json(summary.overflow_needed->count()) : Json()},
               {"live_bytes_at_end", summary.live_at_end.count()},
               {"pages_created", pool.calls.pages.created},
               {"pages_moved", pool.calls.pages.moved},
               {"pages_released", pool.calls.pages.released},
               {"fences", pool.calls.fences},
               {"waits", pool.calls.pages.waits},
               {"streams", Json::array()}};
  for (const StreamStats& stream : summary.streams) {
    json["streams"].push_back(StreamJson(stream, summary.device.kind));
  }
  return json.dump(2) + '\n';
}

}  // namespace tarn::replay
