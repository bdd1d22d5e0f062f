// Gives memory back to the driver, and waits until that is possible.
#ifndef TARN_ALLOCATOR_POOL_CALLS_TRIMS_H_
#define TARN_ALLOCATOR_POOL_CALLS_TRIMS_H_

#include <span>

#include "allocator/pool/calls/shared_state.h"

namespace tarn {

// Thread-safe.
class Trims {
 public:
  explicit Trims(SharedState& shared) : state_(shared) {}

  Status Trim(Pool& pool, Bytes keep);
  // It waits for no fence. Returns the free bytes that it could not yet consider.
  Result<Backlog> Release(Pool& pool, Bytes keep, bool devices_were_idle);
  // Releases what is free, or soon will be with no new fence. It takes no heed of captures.
  Status ReleaseFenced(Pool& pool);
  // Releases whole blocks past Pool::MostKept. It takes no heed of captures.
  Status ReleaseExcess(Pool& pool);

  // Fences the devices that use `pool` and waits. False if a capture or the time-out prevented it.
  Result<bool> AwaitDevices(Pool& pool);
  // Fails if a graph still has memory of `pool`.
  Status AwaitGraphs(Pool& pool);
  // Waits until few enough bytes are pending behind `tickets`, those of a deferred free of `size`.
  Status BoundDeferred(Pool& pool, std::span<const Ticket> tickets, Bytes size);

 private:
  SharedState& state_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_TRIMS_H_
