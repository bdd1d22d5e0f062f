// Serves a request for which its pool has no room, by waiting or with other pools' pages.
#ifndef TARN_ALLOCATOR_POOL_CALLS_SHORTAGES_H_
#define TARN_ALLOCATOR_POOL_CALLS_SHORTAGES_H_

#include "allocator/pool/calls/shared_state.h"
#include "allocator/pool/calls/trims.h"
#include "allocator/profile/memory_map.h"

namespace tarn {

// Thread-safe.
class Shortages {
 public:
  Shortages(SharedState& shared, Trims& trims) : state_(shared), trims_(trims) {}

  // A null address comes with its causes in `failure`.
  Result<Address> Serve(Pool& pool, const Requester& requester, Request request,
                        FailedRequest& failure);

 private:
  // Adds the devices that use those pools to `users`.
  Result<Releases> ReleaseIdlePages(Pool& pool, Bytes wanted, const Shortage& shortage,
                                    bool devices_were_idle, DeviceSet& users);

  SharedState& state_;
  Trims& trims_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_SHORTAGES_H_
