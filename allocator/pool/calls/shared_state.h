// The state that the allocator's calls share.
#ifndef TARN_ALLOCATOR_POOL_CALLS_SHARED_STATE_H_
#define TARN_ALLOCATOR_POOL_CALLS_SHARED_STATE_H_

#include "allocator/driver/driver.h"
#include "allocator/order/contexts.h"
#include "allocator/order/device_fences.h"
#include "allocator/order/graphs/graphs.h"
#include "allocator/order/shard_table.h"
#include "allocator/pool/calls/guards.h"
#include "allocator/pool/calls/handlers.h"
#include "allocator/pool/pool_set.h"
#include "allocator/profile/observer.h"

namespace tarn {

// Each member may use those before it.
struct SharedState {
  SharedState(Driver& the_driver, Observer& the_observer, const Options& defaults)
      : driver(the_driver),
        observer(the_observer),
        shards(driver),
        contexts(driver, shards),
        guards(driver, observer, contexts),
        pools(driver, observer, shards, defaults),
        graphs(driver, shards),
        fences(driver, shards, contexts, graphs) {}

  Driver& driver;
  Observer& observer;
  ShardTable shards;
  Contexts contexts;
  Guards guards;
  PoolSet pools;
  Graphs graphs;
  DeviceFences fences;
  Handlers handlers;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_SHARED_STATE_H_
