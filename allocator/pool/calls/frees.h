// Frees that involve another stream, a graph or the whole device, or that turn out to be mistakes.
#ifndef TARN_ALLOCATOR_POOL_CALLS_FREES_H_
#define TARN_ALLOCATOR_POOL_CALLS_FREES_H_

#include <optional>
#include <vector>

#include "allocator/pool/calls/callers.h"
#include "allocator/pool/calls/shared_state.h"
#include "allocator/pool/calls/trims.h"

namespace tarn {

// When other streams may have a block that is freed with no word of its uses.
enum class Reuse : uint8_t {
  kAfterDeviceFence,
  kAfterNextAllocation,  // On its own stream, or after such a fence.
};

// Each gathers a ticket for everything that may still use the block, and leaves it to the pool's
// pending queue. A block that is not Tarn's gives no BlockInfo, and is left alone. Thread-safe.
class Frees {
 public:
  using Freed = Result<std::optional<BlockInfo>>;
  // What queued work may still use a block. kAnyFenced refuses if that cannot be fenced now.
  enum class Users : uint8_t { kAny, kAnyFenced, kNone };

  Frees(SharedState& shared, Callers& callers, Trims& trims)
      : state_(shared), callers_(callers), trims_(trims) {}

  Freed OnStream(const Caller& caller, Address address);
  // As tarnFree. `context` is current.
  Freed AfterDevice(const Context& context, Address address, Users users);
  // The block and its memory leave the pool, whose blocks are whole allocations.
  Result<BlockInfo> Disown(Address address);
  // As tarnFreeToOwner and tarnTensorDrop, for a block that its cache cannot take back by itself.
  Freed ToOwner(Address address, Reuse reuse);
  // For a block that could not be prepared, and that the user never sees. It cannot fail.
  void Discard(Address address);
  // For the end of the process: the block stops being live, and its memory is never used again.
  void Forget(Address address);

  Status DeclareUse(const Caller& caller, Address address);

 private:
  // A block that has left its cache.
  struct Taken {
    Detached block;
    Timeline* owner = nullptr;
    std::vector<Ticket> tickets;
    PinnedShard keeper;            // The owner, if the block goes back to be kept there.
    bool zeroed = false;           // Once the tickets are done.
    std::shared_ptr<Arena> arena;  // The shared one that it goes back to, if any.
    std::optional<Reuse> reuse;    // If it is freed to its stream.
    Guards::Poisoned poisoned = Guards::Poisoned::kNo;
    Gate::Pass transit;
  };

  // What a free behind the whole device still waits for.
  struct Finish {
    std::vector<Ticket> tickets;
    bool waited = false;  // For all the work that the devices had queued.
    bool zeroed = false;  // Once the tickets are done.
  };

  std::optional<Taken> Take(Address address, const Shard* in_order);
  void AimAtSharedArena(Taken& taken);
  void FinishOnStream(const Caller& caller, Taken taken);
  void FinishInCapture(const Caller& caller, Taken taken);
  bool TryPark(const Caller& caller, Taken& taken);
  bool TryParkForOwner(Taken& taken);
  bool TryParkAfter(Capture& capture, std::vector<NodeHandle> frontier,
                    std::optional<CapturingStream> keeper, Taken& taken);
  void AddUseTickets(Taken& taken, const Use& use);
  Code FenceUse(Taken& taken, const Use& use);
  void FinishAnywhere(Taken taken);
  Result<Finish> WaitOrFence(Pool& pool, const Context& context, std::optional<Range> to_zero,
                             bool must_fence);
  Finish ZeroAtOnce(Pool& pool, const Context& context, std::optional<Range> to_zero);
  void Deliver(Taken taken, Shard& home, Epoch epoch);
  Freed Missing(Address address);

  SharedState& state_;
  Callers& callers_;
  Trims& trims_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_FREES_H_
