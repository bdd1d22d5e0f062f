// The backing of mapped pages: they go side by side into large reserved address ranges.
#ifndef TARN_ALLOCATOR_PAGES_MAPPED_STORE_H_
#define TARN_ALLOCATOR_PAGES_MAPPED_STORE_H_

#include <span>
#include <vector>

#include "allocator/pages/page_store.h"

namespace tarn {

class MappedStore final : public PageStore {
 public:
  MappedStore(Driver& driver, DeviceId device, Bytes granularity, Bytes capacity)
      : driver_(driver), granularity_(granularity), capacity_(capacity), devices_{device} {}
  ~MappedStore() override;

  Bytes granularity() const override { return granularity_; }
  Result<Bytes> Available(const Context& context) override;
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

 private:
  Result<std::optional<Growth>> FindGap(Bytes size, SizeClass size_class);
  Code GrantAll(Range range);
  void UndoMap(Range range);
  void UndoCreate(PageHandle page);

  Driver& driver_;
  const Bytes granularity_;
  const Bytes capacity_;
  std::vector<DeviceId> devices_;  // Those with access, the owner first.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_MAPPED_STORE_H_
