// Allocations that miss the cache, are captured, zeroed or guarded, or name no stream.
#ifndef TARN_ALLOCATOR_POOL_CALLS_ALLOCATIONS_H_
#define TARN_ALLOCATOR_POOL_CALLS_ALLOCATIONS_H_

#include <memory>
#include <optional>

#include "allocator/pool/calls/callers.h"
#include "allocator/pool/calls/frees.h"
#include "allocator/pool/calls/recovery.h"
#include "allocator/profile/profiler.h"

namespace tarn {

enum class Contents : uint8_t { kAny, kZero };

// Thread-safe.
class Allocations {
 public:
  struct Wish {
    Bytes size;  // Not zero.
    Contents contents = Contents::kAny;
    Pool* pool = nullptr;            // Null for the caller's default.
    std::optional<CallStart> start;  // If the observer is watching.
    Word word{};
  };

  Allocations(Services& services, Recovery& recovery, Frees& frees, Profiler& profiler)
      : services_(services), recovery_(recovery), frees_(frees), profiler_(profiler) {}

  // For a `caller` that names no stream, only the context is set.
  Result<Address> Allocate(const Caller& caller, const Wish& wish);

 private:
  Result<Pool*> ChoosePool(const Caller& caller, Pool* wished);
  Result<Address> ServeOrExplain(const Caller& caller, Pool& pool, const Order& order);
  Result<Address> Serve(const Caller& caller, Pool& pool, const Order& order,
                        FailedRequest& failure);
  Result<Address> ServeInCapture(const Caller& caller, Pool& pool, const Order& order,
                                 FailedRequest& failure);
  Status SeparateFromAliases(const Caller& caller, Pool& pool, Address start);
  Status Zero(const Caller& caller, Pool& pool, const BlockInfo& block);
  Status ZeroOnStream(const Caller& caller, Pool& pool, const BlockInfo& block);
  Status ZeroInCapture(const Caller& caller, Pool& pool, Range block);

  Services& services_;
  Recovery& recovery_;
  Frees& frees_;
  Profiler& profiler_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_ALLOCATIONS_H_
