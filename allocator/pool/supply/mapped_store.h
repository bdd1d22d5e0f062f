// The backing of mapped pages: they go side by side into large reserved address ranges.
#ifndef TARN_ALLOCATOR_POOL_SUPPLY_MAPPED_STORE_H_
#define TARN_ALLOCATOR_POOL_SUPPLY_MAPPED_STORE_H_

#include <span>
#include <vector>

#include "allocator/pool/supply/page_store.h"

namespace tarn {

class MappedStore final : public PageStore {
 public:
  // `most` is all that the pool can come to hold.
  MappedStore(Driver& driver, DeviceId device, Bytes granularity, Bytes most)
      : driver_(driver), granularity_(granularity), most_(most), devices_{device} {}
  ~MappedStore() override;

  Bytes granularity() const override { return granularity_; }
  Result<Bytes> Available(const Context& context) override;
  Result<Extent> Grow(const Demand& demand) override;
  Status Release(const Page& page) override;
  bool release_waits() const override { return false; }
  Status EnableAccess(const Context& peer) override;
  // Mapped pages belong to the device, and outlive even its reset.
  bool LoseWith(const Context& /*context*/) override { return false; }

  // Maps `pages` side by side at new addresses.
  Result<Range> MapAgain(std::span<const Page> pages);
  // For whole pages of such a range, and at last for all its addresses.
  Status GrantAccess(Range range, DeviceId device);
  Status Unmap(Range range);
  void ReleaseAddresses(Range range);

 private:
  Result<std::optional<Growth>> FindGap(Bytes size);
  Code GrantAll(Range range);
  void UndoMap(Range range);
  void UndoCreate(PageHandle page);

  Driver& driver_;
  const Bytes granularity_;
  const Bytes most_;
  std::vector<DeviceId> devices_;  // Those with access, the owner first.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_SUPPLY_MAPPED_STORE_H_
