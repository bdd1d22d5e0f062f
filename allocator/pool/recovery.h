// The paths that may wait for the device: running out of memory, trimming, and bounding frees.
#ifndef TARN_ALLOCATOR_POOL_RECOVERY_H_
#define TARN_ALLOCATOR_POOL_RECOVERY_H_

#include <optional>
#include <span>

#include "allocator/pool/contexts.h"
#include "allocator/pool/pool_set.h"

namespace tarn {

// Thread-safe. No lock is held during a wait.
class Recovery {
 public:
  Recovery(Driver& driver, Contexts& contexts, PoolSet& pools)
      : driver_(driver), contexts_(contexts), pools_(pools) {}

  // Serves a miss. If the pool cannot, it releases other pools' idle pages, waits for fenced frees,
  // and last fences whole contexts, searching again after each step. `stream` is the requester's.
  Result<Address> Allocate(Pool& pool, const Request& request, std::optional<StreamHandle> stream);

  Status Trim(Pool& pool, Bytes keep);

  // Waits until few enough bytes are pending behind `tickets`, those of a deferred free of `size`.
  Status BoundDeferred(Pool& pool, std::span<const Ticket> tickets, Bytes size);

 private:
  // What the device's other pools gave up, and what they may yet.
  struct Help {
    Bytes released;
    Backlog backlog;
    Bytes stuck;  // Free, but in pages that also hold live or pending bytes.
    DeviceSet users;
  };

  Result<Help> ReleaseIdlePages(Pool& pool, const Request& request, const Shortage& shortage);

  Driver& driver_;
  Contexts& contexts_;
  PoolSet& pools_;
};

// The failure of a request, with where the pool's memory is.
Status OutOfMemory(Pool& pool, Bytes size, std::string_view reason);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_RECOVERY_H_
