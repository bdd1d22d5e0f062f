// The pages that this process has from others, and the devices that may use them.
#ifndef TARN_ALLOCATOR_PAGES_SHARING_PAGE_IMPORTER_H_
#define TARN_ALLOCATOR_PAGES_SHARING_PAGE_IMPORTER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "allocator/base/locks.h"
#include "allocator/pages/sharing/imported_pages.h"

namespace tarn {

// A block of mapped pages in another process.
struct RemoteBlock {
  Range range;  // In that process.
  ServerId server{};
  uint64_t pages = 0;  // Equal for blocks that lie in the same pages at the same addresses.
};

// Mapping a page takes about a millisecond, so blocks that lie in the same pages share one mapping
// for as long as any of them is open. Thread-safe.
class PageImporter {
 public:
  explicit PageImporter(Driver& driver) : driver_(driver) {}

  // The context's device and its peers have access.
  Result<std::shared_ptr<ImportedPages>> Borrow(const Context& context, const RemoteBlock& block);

  // Lets `peer` use what `device` has borrowed and will borrow.
  Status EnableAccess(DeviceId device, DeviceId peer);
  std::set<DeviceId> PeersOf(DeviceId device);

 private:
  using Key = std::tuple<uint64_t, ServerId, uint64_t>;  // The context's id, and the block's pages.
  struct Loan {
    DeviceId device;
    std::weak_ptr<ImportedPages> pages;
  };

  std::shared_ptr<ImportedPages> Find(const Key& key, Range block);
  static Status Grant(ImportedPages& pages, DeviceId peer);

  Driver& driver_;
  Mutex mutex_;  // Held over no other lock.
  std::multimap<Key, Loan> loans_ TARN_GUARDED_BY(mutex_);
  std::map<DeviceId, std::set<DeviceId>> peers_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_SHARING_PAGE_IMPORTER_H_
