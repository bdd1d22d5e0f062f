// The backing of mapped pages: they go side by side into large reserved address ranges.
#ifndef TARN_ALLOCATOR_PAGES_MAPPED_STORE_H_
#define TARN_ALLOCATOR_PAGES_MAPPED_STORE_H_

#include <span>
#include <vector>

#include "allocator/pages/backing.h"
#include "allocator/pages/page_store.h"

namespace tarn {

class MappedStore final : public PageStore {
 public:
  MappedStore(Driver& driver, DeviceId device, Place place, const DeviceInfo& info)
      : driver_(driver),
        place_(place),
        granularity_(info.granularity),
        capacity_(info.capacity),
        devices_{device} {}
  ~MappedStore() override;

  // Whether `device` can map pages of the host's memory. Only a trial tells.
  static bool WorksOnHost(Driver& driver, DeviceId device, const DeviceInfo& info);

  Bytes granularity() const override { return granularity_; }
  Result<Extent> Grow(const GrowthPlan& plan, Bytes exact, const Context& context) override;
  Status Release(const Page& page) override;
  bool release_waits() const override { return false; }
  Status EnableAccess(const Context& peer) override;
  // Mapped pages belong to the device, and outlive even its reset.
  bool LoseWith(const Context& /*context*/) override { return false; }

  // Maps `pages` side by side, at the start of `reserved` new addresses. Returns what it mapped.
  Result<Range> MapAgain(std::span<const Page> pages, Bytes reserved);
  // For whole pages of such a range, and at last for all its addresses.
  Status GrantAccess(Range range, DeviceId device);
  Status Unmap(Range range);
  void ReleaseAddresses(Range range);

  // While the store is paused its pages are nowhere, but keep their places in the table. The calls
  // above that unmap, release or grant access then only keep the books, and no other may be made.
  bool is_paused() const { return is_paused_; }
  void set_paused(bool is_paused) { is_paused_ = is_paused; }
  // Releases the memory of the pages that end by `end`. No work uses them, and no view maps them.
  void Vacate(Address end);
  // Makes the first pages from `start` on again: a run of at most `most`. Returns where the run is,
  // which is empty if there is none. After a failure, only Vacate puts things right.
  Result<Range> Refill(Address start, size_t most);
  void Join(Range pages) { table_.Join(pages); }
  // Maps `pages` side by side at reserved addresses. Returns what it mapped.
  Result<Range> MapAt(Address start, std::span<const Page> pages);
  void UndoMap(Range range);

 private:
  Result<std::optional<Growth>> FindGap(Bytes size, SizeClass size_class);
  Code Create(Bytes size, PageHandle& page);
  Code GrantAll(Range range);
  void UndoCreate(PageHandle page);

  Driver& driver_;
  const Place place_;
  const Bytes granularity_;
  const Bytes capacity_;
  std::vector<DeviceId> devices_;  // Those with access, the owner first.
  bool is_paused_ = false;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_MAPPED_STORE_H_
