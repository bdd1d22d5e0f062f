// Small steps that the files of Frees share.
#ifndef TARN_ALLOCATOR_POOL_CALLS_FREE_STEPS_H_
#define TARN_ALLOCATOR_POOL_CALLS_FREE_STEPS_H_

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "allocator/pool/calls/shared_state.h"

namespace tarn {

inline Status NotLive(Address address) {
  return {
      Code::kInvalidValue,
      fmt::format("{:#x} is not in a live block; it may have been freed already", address.value())};
}

inline bool ReusesInGraphs(const Pool& pool) {
  return !pool.is_guarded() && pool.options().backing != Backing::kSeparate;
}

inline bool AllDone(const std::vector<Ticket>& tickets) {
  return std::ranges::all_of(tickets, &Ticket::done);
}

inline void Append(std::vector<Ticket>& tickets, const std::vector<Ticket>& more) {
  tickets.insert(tickets.end(), more.begin(), more.end());
}

// Adds a ticket for the graph of every capture in progress on `devices`.
inline void AppendCaptures(std::vector<Ticket>& tickets, Graphs& graphs, DeviceSet devices) {
  for (const auto& capture : graphs.InProgress(devices)) {
    tickets.push_back(capture->hold()->ticket());
  }
}

inline void CountFree(Shard& shard, Pool& pool) {
  shard.WithCache(pool.traits(), [](Cache& cache) { ++cache.counters().frees; });
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_FREE_STEPS_H_
