// Shares blocks with other processes.
#ifndef TARN_ALLOCATOR_POOL_CALLS_SHARING_H_
#define TARN_ALLOCATOR_POOL_CALLS_SHARING_H_

#include <map>

#include "allocator/base/locks.h"
#include "allocator/pool/calls/services.h"

namespace tarn {

// CUDA shares whole allocations, so a block is an offset into one.
struct SharedBlock {
  IpcHandle allocation{};
  Bytes offset;
};

// Thread-safe.
class Sharing {
 public:
  explicit Sharing(Services& services) : services_(services) {}

  // `address` is anywhere in a live block, or is the start of one of the driver's allocations.
  Result<SharedBlock> Export(Address address);
  Result<Address> Import(const Context& context, const SharedBlock& shared);
  Status Close(Address address);

 private:
  Services& services_;
  Mutex mutex_;
  std::multimap<Address, Address> allocation_of_ TARN_GUARDED_BY(mutex_);  // One for each import.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_SHARING_H_
