// Another process's pages, mapped side by side in this one.
#ifndef TARN_ALLOCATOR_PAGES_SHARING_IMPORTED_PAGES_H_
#define TARN_ALLOCATOR_PAGES_SHARING_IMPORTED_PAGES_H_

#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/pages/sharing/page_socket.h"

namespace tarn {

// It is destroyed only when no queued work uses the pages.
class ImportedPages {
 public:
  explicit ImportedPages(Driver& driver) : driver_(driver) {}
  ~ImportedPages();
  ImportedPages(const ImportedPages&) = delete;
  ImportedPages& operator=(const ImportedPages&) = delete;

  // Maps the pages of `block`, a range in the server's process, for `device`. Call it once, and the
  // rest only if it succeeds.
  Status Open(ServerId server, Range block, DeviceId device);
  Status GrantAccess(DeviceId device);

  // These take addresses in the server's process.
  bool Holds(Range block) const {
    return pages_.front().home.start <= block.start && block.end() <= pages_.back().home.end();
  }
  Address Here(Address address) const {
    return addresses_.start + (address - pages_.front().home.start);
  }

 private:
  struct Borrowed {
    PageHandle handle;
    Range home;  // In the server's process.
  };

  Status Fetch(ServerId server, Range block);

  Driver& driver_;
  std::vector<Borrowed> pages_;
  Range addresses_;
  Bytes mapped_;  // A prefix of `addresses_`.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_SHARING_IMPORTED_PAGES_H_
