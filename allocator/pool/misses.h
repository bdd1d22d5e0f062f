// Serves a request that its stream's cache cannot, without waiting.
#ifndef TARN_ALLOCATOR_POOL_MISSES_H_
#define TARN_ALLOCATOR_POOL_MISSES_H_

#include <map>
#include <optional>
#include <string_view>

#include "allocator/order/pool_caches.h"
#include "allocator/pages/pages.h"
#include "allocator/policy/shortage.h"
#include "allocator/policy/supply.h"
#include "allocator/policy/token_bucket.h"
#include "allocator/pool/options.h"
#include "allocator/pool/pool_account.h"

namespace tarn {

inline constexpr std::string_view kPolling = "checking for finished work";

// It gathers facts, asks the policy, and has the caches and the pages carry the plan out.
class Misses {
 public:
  Misses(Driver& driver, PoolCaches& caches, PoolAccount& account, const Options& options)
      : driver_(driver),
        caches_(caches),
        traits_(caches.traits()),
        account_(account),
        options_(options) {}

  // The first step, which gives null if the rest are needed. It alone is thread-safe, so that it
  // need not wait while another stream grows the pool.
  Result<Address> ServeFromSettled(Shard& shard, const Request& request, Effort effort);

  // Null if the request needs more, which after a full effort `shortage` explains. A bounded
  // effort also declines whatever only the lack of room would make it do.
  Result<Address> Serve(const Requester& requester, Request request, Effort effort,
                        Shortage& shortage);

  void StartEmpty(Pages& pages);
  // What released pages had earned is not for the next workload to spend.
  void NoteReleased(uint64_t pages);

 private:
  bool Gathers(Shard& shard, const Request& request, Effort effort);
  Result<Address> Gather(const Requester& requester, const Request& request);
  Result<Address> Supply(const Requester& requester, const Request& request, Effort effort,
                         Shortage& shortage);
  Address TakeFromOwn(Shard& shard, const Request& request, Effort effort = Effort::kBounded,
                      Effort breadth = Effort::kBounded);
  Result<SupplyFacts> Facts(const Requester& requester, const Request& request, Effort effort);
  Status AddView(Shard& shard, const Move& move);
  Result<Extent> Grow(const Requester& requester, const Request& request, const GrowthPlan& plan);
  void CountDemand(Bytes span);
  uint64_t MoveCredit() { return moves_.Balance(MoveIncome(pages_created_, allocations_)); }

  Driver& driver_;
  PoolCaches& caches_;
  PoolTraits& traits_;
  PoolAccount& account_;
  const Options& options_;
  Pages* pages_ = nullptr;
  TokenBucket moves_{kTuning.most_move_credit};
  uint64_t pages_created_ = 0;
  uint64_t allocations_ = 0;  // As of the latest count.
  size_t misses_since_count_ = 0;
  Bytes demand_;  // The most allocated at any miss, since the pool was last smaller.
  std::map<SizeClass, Extent> frontiers_;  // The latest growth of each.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_MISSES_H_
