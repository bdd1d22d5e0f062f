// Frees that involve another stream, a graph or the whole device, or that turn out to be mistakes.
#ifndef TARN_ALLOCATOR_POOL_CALLS_FREES_H_
#define TARN_ALLOCATOR_POOL_CALLS_FREES_H_

#include <optional>
#include <vector>

#include "allocator/pool/calls/callers.h"
#include "allocator/pool/calls/recovery.h"
#include "allocator/pool/calls/services.h"

namespace tarn {

// Each gathers a ticket for everything that may still use the block, and leaves it to the pool's
// pending queue. A block that is not Tarn's gives no BlockInfo, and is left alone. Thread-safe.
class Frees {
 public:
  using Freed = Result<std::optional<BlockInfo>>;

  Frees(Services& services, Callers& callers, Recovery& recovery)
      : services_(services), callers_(callers), recovery_(recovery) {}

  Freed OnStream(const Caller& caller, Address address);
  // As tarnFree. `context` is current.
  Freed AfterDevice(const Context& context, Address address);
  // For a block that could not be prepared, and that the user never sees. It cannot fail.
  void Discard(Pool& pool, Address address);
  // For the end of the process: the block stops being live, and its memory is never used again.
  void Forget(Address address);

  Status DeclareUse(const Caller& caller, Address address);

 private:
  // A block that has left its cache.
  struct Taken {
    Detached block;
    Timeline* owner = nullptr;
    std::vector<Ticket> tickets;
    std::shared_ptr<Arena> arena;  // The shared one that it goes back to, if any.
    Guards::Poisoned poisoned = Guards::Poisoned::kNo;
  };

  std::optional<Taken> Take(Shard& first, Address address, const Shard* in_order);
  void AimAtSharedArena(Taken& taken);
  void FinishOnStream(const Caller& caller, Taken taken);
  void FinishInCapture(const Caller& caller, Taken taken);
  bool TryPark(const Caller& caller, Taken& taken);
  void AddUseTickets(Taken& taken, const Use& use);
  Result<std::vector<Ticket>> WaitOrFence(Pool& pool);
  void Deliver(Taken taken, Shard& home, Epoch epoch);
  Freed Missing(Address address);

  Services& services_;
  Callers& callers_;
  Recovery& recovery_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_FREES_H_
