// Allocations that miss the cache, are captured, zeroed or guarded, or name no stream.
#ifndef TARN_ALLOCATOR_POOL_CALLS_ALLOCATIONS_H_
#define TARN_ALLOCATOR_POOL_CALLS_ALLOCATIONS_H_

#include <atomic>
#include <memory>
#include <optional>

#include "allocator/pool/calls/callers.h"
#include "allocator/pool/calls/frees.h"
#include "allocator/pool/calls/shortages.h"
#include "allocator/profile/profiler.h"

namespace tarn {

// Thread-safe.
class Allocations {
 public:
  Allocations(SharedState& shared, Trims& trims, Frees& frees, Profiler& profiler)
      : state_(shared),
        trims_(trims),
        shortages_(shared, trims),
        frees_(frees),
        profiler_(profiler) {}

  // For a `caller` that names no stream, only the context is set. The size is not zero. A null
  // `named` pool is the caller's default one, and `start` is null unless the observer is watching.
  Result<Address> Allocate(const Caller& caller, const Request& request, Pool* named,
                           const CallStart* start);

  void SilenceOverflow() { has_told_of_overflow_ = true; }

 private:
  struct Served {
    Pool* pool;
    Address start;  // Of its guard bytes, if any.
  };

  Result<Pool*> ChoosePool(const Caller& caller, Pool* named);
  Result<Served> ServeOrExplain(const Caller& caller, Pool& pool, const Request& request);
  Result<Address> Serve(const Caller& caller, Pool& pool, Request request, FailedRequest& failure);
  void NoteOverflow(const Caller& caller, Pool& full, Address block, const FailedRequest& failure);
  Result<Address> Prepare(const Caller& caller, Served served, const Request& request,
                          const CallStart* start);
  Result<Address> ServeInCapture(const Caller& caller, Pool& pool, const Request& request,
                                 FailedRequest& failure);
  Result<Address> ServeMiss(Pool& pool, const Requester& requester, const Request& request,
                            FailedRequest& failure);
  Status SeparateFromAliases(const Caller& caller, Pool& pool, Address start);
  Status Zero(const Caller& caller, Pool& pool, const BlockInfo& block);
  Status ZeroOnStream(const Caller& caller, Pool& pool, const BlockInfo& block);
  Status ZeroInCapture(const Caller& caller, Pool& pool, Range block);

  SharedState& state_;
  Trims& trims_;
  Shortages shortages_;
  Frees& frees_;
  Profiler& profiler_;
  std::atomic<bool> has_told_of_overflow_{false};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_ALLOCATIONS_H_
