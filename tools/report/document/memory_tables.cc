// Where the bytes went, and what allocating them cost.
#include <map>

#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

// A call stack with blocks on more streams gets one row for them all.
constexpr size_t kMostStreamsListed = 16;

Table Memory(Job job) {
  Table table{
      "memory",
      "Memory",
      {kRank, kDevice, Size("peak_live_bytes", "Peak live"), Moment("peak_at_ns", "At"),
       Size("peak_reserved_bytes", "Peak reserved"), Size("live_at_end_bytes", "Live at end")}};
  for (const Analysis& a : job) {
    for (const auto& [device, memory] : a.memory.devices) {
      table.rows.push_back({a.profile.rank, DeviceName(device), memory.peak_live,
                            a.profile.OnCommonClock(memory.peak_time), memory.peak_reserved,
                            memory.live_at_end});
    }
  }
  return table;
}

Table Live(Job job, std::string_view key, const std::string& title,
           std::vector<Holding> DeviceMemory::* moment) {
  Table table = HoldingTable(key, title);
  for (const Analysis& a : job) {
    for (const auto& [device, memory] : a.memory.devices) {
      AddHoldings(a.profile, device, memory.*moment, table);
    }
  }
  SortLargestFirst(table, "bytes");
  return table;
}

Table Scopes(Job job) {
  Table table{"scopes", "Scopes", {kRank, kTag, kCalls, Size("peak_bytes", "Highest peak")}};
  for (const Analysis& a : job) {
    std::map<profile::StringId, Tally> peaks;
    for (const profile::ScopeRecord& scope : a.profile.scopes) {
      if (a.selection.host.Contains(scope.start)) peaks[scope.tag].Add(scope.peak);
    }
    for (const auto& [tag, peak] : peaks) {
      table.rows.push_back({a.profile.rank, a.profile.Text(tag), peak.calls, peak.max});
    }
  }
  SortLargestFirst(table, "peak_bytes");
  return table;
}

Table Allocations(Job job) {
  Table table{"allocations",
              "Allocations and frees, with host times",
              {kRank,
               kDevice,
               kStream,
               {"call", "Call"},
               kCalls,
               Size("bytes", "Bytes"),
               Time("total_ns", "Total"),
               Time("mean_ns", "Mean"),
               Time("p50_ns", "p50"),
               Time("p90_ns", "p90"),
               Time("p99_ns", "p99"),
               Time("max_ns", "Max")}};
  for (const Analysis& a : job) {
    for (const auto& [key, sum] : a.calls) {
      const auto& [stream, type] = key;
      const bool timed = sum.time.calls != 0;
      table.rows.push_back({a.profile.rank, DeviceName(stream.device), a.profile.StreamName(stream),
                            type == profile::RecordType::kFree ? "free" : "allocate", sum.calls,
                            sum.bytes, If(timed, sum.time.total),
                            Quotient(sum.time.total, sum.time.calls), If(timed, sum.p50),
                            If(timed, sum.p90), If(timed, sum.p99), If(timed, sum.time.max)});
    }
  }
  return table;
}

Table PoolWork(Job job) {
  constexpr std::array kNames = {"create pages", "move pages", "release pages", "wait"};
  Table table{"pool_work",
              "The pools' time in the driver and in waits",
              {kRank,
               kDevice,
               {"work", "Work"},
               kCalls,
               {"pages", "Pages", Unit::kCount},
               Time("total_ns", "Total"),
               Time("max_ns", "Max")}};
  for (const Analysis& a : job) {
    std::map<std::pair<uint32_t, size_t>, std::pair<Tally, uint64_t>> groups;
    for (const profile::PoolEventRecord& event : a.profile.pool_events) {
      if (!a.selection.host.Contains(event.end)) continue;
      auto& [time, pages] =
          groups[{a.profile.DeviceOfPool(event.pool), static_cast<size_t>(event.kind)}];
      time.Add(event.end - event.start);
      pages += event.pages;
    }
    for (const auto& [key, sum] : groups) {
      table.rows.push_back({a.profile.rank, DeviceName(key.first), kNames[key.second],
                            sum.first.calls, sum.second, sum.first.total, sum.first.max});
    }
  }
  return table;
}

Table Pauses(Job job) {
  Table table{"pauses",
              "Pauses and resumes",
              {kRank,
               kDevice,
               {"pool", "Pool"},
               {"call", "Call"},
               kCalls,
               Size("max_bytes", "Most paused"),
               Size("max_copied_bytes", "Largest copy"),
               Size("max_host_buffer_bytes", "Host buffers"),
               Time("total_ns", "Total"),
               Time("max_ns", "Max")}};
  struct Sum {
    Tally time, size, copied, host_buffers;
  };
  for (const Analysis& a : job) {
    const Profile& p = a.profile;
    std::map<std::pair<uint32_t, bool>, Sum> groups;
    for (const profile::PauseRecord& pause : p.pauses) {
      if (!a.selection.host.Contains(pause.end)) continue;
      Sum& sum = groups[{pause.pool, pause.is_resume != 0}];
      sum.time.Add(pause.end - pause.start);
      sum.size.Add(pause.size);
      sum.copied.Add(pause.copied);
      sum.host_buffers.Add(pause.host_buffers);
    }
    for (const auto& [key, sum] : groups) {
      const auto& [pool, is_resume] = key;
      table.rows.push_back({p.rank, DeviceName(p.DeviceOfPool(pool)), p.PoolName(pool),
                            is_resume ? "resume" : "pause", sum.time.calls, sum.size.max,
                            sum.copied.max, sum.host_buffers.max, sum.time.total, sum.time.max});
    }
  }
  return table;
}

}  // namespace

Table HoldingTable(std::string_view key, const std::string& title) {
  return {key,
          title,
          {kRank,
           kDevice,
           kTag,
           kStream,
           kBlocks,
           Size("bytes", "Size"),
           {"share", "Share", Unit::kFraction},
           kOperator,
           kModule,
           kSite,
           kStack}};
}

void AddHoldings(const Profile& profile, uint32_t device, const std::vector<Holding>& holdings,
                 Table& table) {
  uint64_t live = 0;
  std::map<std::pair<profile::StringId, profile::FrameId>, std::vector<Holding>> by_origin;
  for (const Holding& held : holdings) {
    live += held.bytes;
    by_origin[{held.tag, held.stack}].push_back(held);
  }
  const auto add = [&](const Holding& held, const std::string& stream) {
    table.rows.push_back(WithStack({profile.rank, DeviceName(device), IfAny(profile.Text(held.tag)),
                                    stream, held.blocks, held.bytes, Quotient(held.bytes, live)},
                                   profile, held.stack));
  };
  for (const auto& [origin, parts] : by_origin) {
    Holding sum{origin.first, origin.second};
    const bool summed = parts.size() > kMostStreamsListed && sum.stack != profile::FrameId();
    for (const Holding& held : parts) {
      if (!summed) add(held, profile.StreamName({device, held.stream}));
      sum.blocks += held.blocks;
      sum.bytes += held.bytes;
    }
    if (summed) add(sum, fmt::format("{} streams", parts.size()));
  }
}

std::vector<Table> MemoryTables(Job job) {
  return {
      IfEmpty(Memory(job), kNoBlocks),
      IfEmpty(Live(job, "peak", "Live at the peak", &DeviceMemory::at_peak), kNoBlocks),
      IfEmpty(Live(job, "live_at_end", "Live at the end", &DeviceMemory::at_end),
              "no block was live at the end"),
      IfEmpty(Scopes(job), "no scope was closed; tarn::Scope and tarn.scope() open one"),
      IfEmpty(Allocations(job), "nothing was allocated or freed"),
      IfEmpty(PoolWork(job), "the pools neither called the driver nor waited"),
      IfEmpty(Pauses(job), "no pool was paused"),
  };
}

}  // namespace tarn::report
