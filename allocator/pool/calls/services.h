// The state that the allocator's calls share.
#ifndef TARN_ALLOCATOR_POOL_CALLS_SERVICES_H_
#define TARN_ALLOCATOR_POOL_CALLS_SERVICES_H_

#include "allocator/driver/driver.h"
#include "allocator/pool/calls/guards.h"
#include "allocator/pool/calls/handlers.h"
#include "allocator/pool/graphs/graphs.h"
#include "allocator/pool/pool_set.h"
#include "allocator/pool/streams/contexts.h"
#include "allocator/pool/streams/shard_table.h"
#include "allocator/profile/observer.h"

namespace tarn {

// Each member may use those before it.
struct Services {
  Services(Driver& the_driver, Observer& the_observer, const Options& defaults)
      : driver(the_driver),
        observer(the_observer),
        shards(driver),
        contexts(driver, shards),
        guards(driver, observer, contexts),
        pools(driver, observer, shards, defaults),
        graphs(driver, shards) {}

  Driver& driver;
  Observer& observer;
  ShardTable shards;
  Contexts contexts;
  Guards guards;
  PoolSet pools;
  Graphs graphs;
  Handlers handlers;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_SERVICES_H_
