// Gives a stream what other streams have freed, behind a wait on the device.
#ifndef TARN_ALLOCATOR_POOL_CALLS_DEVICE_WAITS_H_
#define TARN_ALLOCATOR_POOL_CALLS_DEVICE_WAITS_H_

#include "allocator/pool/calls/shared_state.h"

namespace tarn {

// These require Pool::waits_on_device() and a requester with a stream. They hold none of the pool's
// locks while they queue a wait, since that blocks if the stream's queue is full.

// Comes before a miss searches the pool.
Status TakeAllIfLarge(SharedState& state, Pool& pool, const Requester& requester);

// Comes after a full search has failed. The requester's cache may then serve the request.
Status WaitOnDevice(SharedState& state, Pool& pool, const Requester& requester,
                    const Request& request, Shortage shortage);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_DEVICE_WAITS_H_
