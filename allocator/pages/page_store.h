// A pool's physical memory, and every driver call that changes it.
#ifndef TARN_ALLOCATOR_PAGES_PAGE_STORE_H_
#define TARN_ALLOCATOR_PAGES_PAGE_STORE_H_

#include <optional>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/heap/page_table.h"
#include "allocator/policy/supply.h"

namespace tarn {

// One implementation for each kind of backing. A call that fails leaves no trace, unless it says
// otherwise. A store is destroyed only when no queued work uses it. Not thread-safe.
class PageStore {
 public:
  PageStore() = default;
  PageStore(const PageStore&) = delete;
  PageStore& operator=(const PageStore&) = delete;
  virtual ~PageStore() = default;

  const PageTable& table() const { return table_; }
  void UntiePages() { table_.UntieAll(); }
  Bytes reserved() const { return table_.mapped(); }

  // No page is smaller.
  virtual Bytes granularity() const = 0;
  // The growth that makes a block of `span` with no help from free neighbours.
  virtual Bytes GrowthFor(Bytes span) const { return RoundUp(span, granularity()); }

  // Returns the new bytes, which are fewer than planned, or none, if memory ran out. `exact` is
  // what the block itself needs, not rounded.
  virtual Result<Extent> Grow(const GrowthPlan& plan, Bytes exact, const Context& context) = 0;

  // No queued work uses the page, and it has no mapping but its home.
  virtual Status Release(const Page& page) = 0;
  // Whether Release waits for the whole device, and so breaks captures.
  virtual bool release_waits() const = 0;
  // Forgets a page of device memory that is a region of its own, and does not free it.
  void Disown(Address start) {
    const RegionId region = table_.pages().at(start).region;
    table_.Erase(start);
    table_.RemoveRegion(region);
  }

  // For present and future pages. `peer` is a context of the other device.
  virtual Status EnableAccess(const Context& peer) = 0;

  // Whether the memory has ended with `context`. If so, the store no longer frees it.
  virtual bool LoseWith(const Context& context) = 0;

 protected:
  PageTable table_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_PAGE_STORE_H_
