#include "allocator/pool/calls/device_waits.h"

#include <optional>
#include <vector>

namespace tarn {
namespace {

using enum PoolCaches::Awaited;

constexpr std::string_view kQueueingWait = "queueing a wait for freed memory";

// Of all the free bytes, only those of the `givers` can be had behind a wait.
Backlog BacklogOf(Pool& pool, const std::vector<PinnedShard>& givers) {
  Backlog backlog;
  for (const PinnedShard& giver : givers) backlog += pool.caches().BacklogIn(*giver);
  return backlog;
}

// And takes the free bytes of the `givers`.
Status WaitForEveryStream(SharedState& state, Pool& pool, const Requester& requester,
                          const std::vector<PinnedShard>& givers) {
  std::vector<Epoch> closed;
  closed.reserve(givers.size());
  for (const PinnedShard& giver : givers) {
    closed.push_back(giver->timeline().TicketFor(giver->timeline().open()).epoch);
  }
  {
    const std::optional<Graphs::Permit> permit = state.graphs.TryPermit(pool.users());
    if (!permit || givers.empty()) return {};
    TARN_RETURN_IF_ERROR(state.driver.Check(
        state.contexts.QueueWaitOn(*requester.stream, pool.users()), kQueueingWait));
  }
  pool.PassBytes([&](PoolCaches& caches) {
    for (size_t i = 0; i < givers.size(); ++i) {
      caches.GiveAwaited(requester.shard, *givers[i], closed[i], kEveryStream);
    }
  });
  return {};
}

// Until a free block fits.
Status WaitForOldestFences(Driver& driver, Pool& pool, const Requester& requester,
                           const Request& request, const std::vector<PinnedShard>& givers) {
  const auto fits = [&](Cache& own) {
    return own.Find(request, Heap::Search::kExhaustive) != nullptr;
  };
  for (const PinnedShard& giver : givers) {
    if (pool.caches().BacklogIn(*giver).fenced < request.span / kTuning.least_awaited_divisor)
      continue;
    Epoch awaited{};
    TARN_RETURN_IF_ERROR(
        driver.Check(giver->timeline().QueueWaitOn(*requester.stream, awaited), kQueueingWait));
    pool.PassBytes([&](PoolCaches& caches) {
      caches.GiveAwaited(requester.shard, *giver, awaited, kOneStream);
    });
    if (requester.shard.WithCache(pool.traits(), fits)) break;
  }
  return {};
}

}  // namespace

Status TakeAllIfLarge(SharedState& state, Pool& pool, const Requester& requester) {
  TakeAllFacts facts;
  requester.shard.WithCache(pool.traits(), [&](Cache& own) {
    facts.need = Excess(own.highest_live(), own.counters().live);
    facts.own = own.cached();
  });
  if (facts.need <= facts.own || !state.shards.are_few()) return {};
  facts.own += pool.caches().BacklogIn(pool.settled()).fenced;
  std::vector<PinnedShard> givers = pool.caches().Givers(requester.shard);
  std::erase_if(givers, [&](const PinnedShard& giver) {
    return IsSpared(pool.caches().BacklogIn(*giver).in_flight(), pool.reserved());
  });
  facts.others = BacklogOf(pool, givers).in_flight();
  if (!TakesAll(facts)) return {};  // The room can only tell against it, and is slow to read.
  TARN_TRY(room, pool.Room(requester.context));
  facts.room = *room;
  return TakesAll(facts) ? WaitForEveryStream(state, pool, requester, givers) : Status();
}

Status WaitOnDevice(SharedState& state, Pool& pool, const Requester& requester,
                    const Request& request, Shortage shortage) {
  const std::vector<PinnedShard> givers = pool.caches().Givers(requester.shard);
  shortage.backlog = BacklogOf(pool, givers);
  const DeviceWait wait = PlanDeviceWait(request.span, shortage);
  return wait == DeviceWait::kOldestFences
             ? WaitForOldestFences(state.driver, pool, requester, request, givers)
         : wait == DeviceWait::kEveryStream ? WaitForEveryStream(state, pool, requester, givers)
                                            : Status();
}

}  // namespace tarn
