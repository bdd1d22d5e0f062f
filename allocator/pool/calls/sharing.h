// Shares blocks with other processes.
#ifndef TARN_ALLOCATOR_POOL_CALLS_SHARING_H_
#define TARN_ALLOCATOR_POOL_CALLS_SHARING_H_

#include <map>
#include <memory>

#include "allocator/base/locks.h"
#include "allocator/pages/sharing/page_importer.h"
#include "allocator/pages/sharing/page_server.h"
#include "allocator/pool/calls/callers.h"
#include "allocator/pool/calls/shared_state.h"

namespace tarn {

// An offset into a plain allocation, or into a block of mapped pages.
struct SharedBlock {
  IpcHandle allocation{};
  Bytes offset;
  RemoteBlock mapped;  // Empty for a plain allocation.
};

// Thread-safe.
class Sharing {
 public:
  Sharing(SharedState& shared, Callers& callers)
      : state_(shared), callers_(callers), importer_(shared.driver) {}

  // `address` is anywhere in a live block, or is the start of one of the driver's allocations.
  Result<SharedBlock> Export(Address address);
  Result<Address> Import(const Context& context, const SharedBlock& shared);
  // Waits for the devices that have access.
  Status Close(Address address);

  // Lets `peer` use the mapped pages that `device` has opened and will open.
  Status EnableAccess(DeviceId device, DeviceId peer) {
    return importer_.EnableAccess(device, peer);
  }

  // Blocks of mapped pages that have been exported can no longer be opened.
  void StopServing();

 private:
  struct Opened {
    Context context;
    Address allocation;                    // If it is a plain one.
    std::shared_ptr<ImportedPages> pages;  // Otherwise.
  };

  Result<ServerId> Serve();
  Result<uint64_t> IdentifyPages(Range block);
  Status Unmap(const Opened& opened);

  SharedState& state_;
  Callers& callers_;
  PageImporter importer_;
  Mutex mutex_;  // Held over no other lock.
  std::multimap<Address, Opened> opened_ TARN_GUARDED_BY(mutex_);
  std::unique_ptr<PageServer> server_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_SHARING_H_
