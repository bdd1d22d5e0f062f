#include "allocator/profile/advice.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/base/size_text.h"

namespace tarn {
namespace {

constexpr Bytes kPage = MiB(2);

// FormatSize may round down.
uint64_t WholeMiB(Bytes size) { return RoundUp(size, kPage).count() / MiB(1).count(); }

}  // namespace

Shortfall::Shortfall(const FailedRequest& request, const MemoryMap& map) {
  const PoolMap& own = map.pools.front();
  outside = Excess(map.capacity, map.device_free);
  for (const PoolMap& pool : map.pools) {
    outside = Excess(outside, pool.reserved);
    if (&pool != &own) {
      if (request.stopped_by_limit) continue;
      idle_elsewhere += pool.idle;
    }
    for (const LiveGroup& group : pool.live) live += group.size;
    for (const PendingGroup& group : pool.pending) pending += group.size;
    graphs += pool.graphs;
  }
  room = std::min(Excess(own.limit, own.reserved), Excess(map.device_free, request.headroom));
  fragmented = own.idle && room + own.idle >= request.size;
  missing = RoundUp(std::max(Bytes(1), Excess(request.size, room + request.usable_idle)), kPage);
}

namespace {

std::vector<std::string> AdviseWithoutOverflow(const FailedRequest& request, const MemoryMap& map) {
  if (request.size > map.capacity) {
    return {fmt::format("Ask for less: the whole {} has {}. Is the size computed wrongly?",
                        request.device == kHost ? "host" : "device", FormatSize(map.capacity))};
  }
  const PoolMap& own = map.pools.front();
  const Shortfall lack(request, map);
  const Bytes growth = lack.room + lack.missing;
  const bool limited = request.stopped_by_limit;
  std::vector<std::string> advice;
  const auto add = [&](bool helps, std::string text) {
    if (helps) advice.push_back(std::move(text));
  };

  // Under another limit the blocks lie elsewhere, and may strand more.
  const Bytes on_device = Excess(map.device_free, request.headroom);
  const Bytes enough = std::min(growth + own.reserved / 16 + MiB(16), on_device);
  add(limited && on_device >= growth, fmt::format("Raise `{}` to {}MiB: there is room.",
                                                  request.device == kHost ? "host_limit" : "limit",
                                                  WholeMiB(own.reserved + enough)));
  add(!limited && request.headroom && !map.overflow.limit && map.device_free >= growth,
      fmt::format("Lower `headroom`, which keeps {} free.", FormatSize(request.headroom)));
  add(request.timed_out && lack.pending >= lack.missing,
      "Raise `timeout`, or find what holds up the streams that the pending memory waits for.");
  add(request.capture_in_progress && lack.pending + lack.idle_elsewhere >= lack.missing,
      "Synchronise and call tarnTrimTo before the capture: Tarn cannot recover memory during one.");
  add(lack.graphs >= lack.missing,
      "Destroy graphs that are no longer needed, or let graphs that never run together share "
      "memory with `graphs=shared`.");
  add(lack.fragmented && !request.can_move,
      "Use `backing=mapped,moves=on`, which joins idle pieces into one block.");
  add(!request.capture_in_progress && lack.idle_elsewhere >= lack.missing,
      "Use fewer pools: the idle bytes of others lie in pages that also hold live blocks.");
  add(!limited && lack.outside >= lack.missing,
      fmt::format("Free at least {} MiB of what other processes and libraries hold.",
                  WholeMiB(lack.missing)));
  add(lack.live >= lack.missing,
      fmt::format("Free at least {} MiB of the live blocks first, or use a smaller batch.",
                  WholeMiB(lack.missing)));
  return advice;
}

}  // namespace

std::vector<std::string> Advise(const FailedRequest& request, const MemoryMap& map) {
  std::vector<std::string> advice = AdviseWithoutOverflow(request, map);
  // A page more is for guard bytes.
  const Bytes needed = std::min(request.size, map.overflow.host_room) + kPage;
  if (needed <= map.overflow.host_room) {
    const uint64_t enough = WholeMiB(map.overflow.reserved + needed);
    advice.push_back(
        map.overflow.limit
            ? fmt::format("Raise `overflow` to {}MiB or more: the host has room.", enough)
            : fmt::format("Set `overflow={}MiB` or more to serve it from host memory, slowly.",
                          enough));
  }
  if (advice.empty()) advice.emplace_back("Ask for less: no one change would make room.");
  return advice;
}

std::string ExplainOverflow(const FailedRequest& request, const MemoryMap& map) {
  const std::vector<std::string> advice = AdviseWithoutOverflow(request, map);
  return fmt::format(
      "{} is full, so {} has overflowed to host memory, where kernels are far slower. {}",
      PlaceText(request.device), FormatSize(request.size),
      advice.empty() || request.size > map.capacity ? "Only a smaller request would avoid that."
                                                    : advice.front());
}

}  // namespace tarn
