#include "allocator/pages/pages.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "allocator/pages/mapped_store.h"
#include "allocator/pages/plain_store.h"

namespace tarn {

Pages::Pages(Driver& driver, std::optional<DeviceId> device, const DeviceInfo& info,
             Backing backing, MovePolicy moves) {
  using enum PlainStore::Kind;
  if (!device || backing != Backing::kMapped) {
    const auto on_device = backing == Backing::kPlain ? kDevice : kDeviceExact;
    store_ = std::make_unique<PlainStore>(driver, device ? on_device : kPinned);
    return;
  }
  auto mapped = std::make_unique<MappedStore>(driver, *device, info.granularity, info.capacity);
  if (moves == MovePolicy::kOn) views_ = std::make_unique<Views>(*mapped);
  pauser_ = std::make_unique<Pauser>(driver, *mapped, views_.get());
  store_ = std::move(mapped);
}

Result<Bytes> Pages::Available(const Context& context, Bytes fresh_below) {
  if (available_ < fresh_below || growths_since_reading_ >= kTuning.growths_per_reading) {
    TARN_TRY(available, store_->Available(context));
    available_ = *available;
    growths_since_reading_ = 0;
  }
  return available_;
}

Result<Extent> Pages::Grow(const GrowthPlan& plan, Bytes exact, const Context& context) {
  TARN_TRY(extent, store_->Grow(plan, exact, context));
  available_ = extent->range.size < plan.size ? Bytes() : Excess(available_, plan.size);
  ++growths_since_reading_;
  return extent;
}

Status Pages::Release(const Page& page) {
  if (views_ != nullptr) TARN_RETURN_IF_ERROR(views_->Forget(page));
  available_ = Bytes();
  return store_->Release(page);
}

Status Pages::EnableAccess(const Context& peer) {
  if (views_ != nullptr) TARN_RETURN_IF_ERROR(views_->GrantAccess(peer.device));
  return store_->EnableAccess(peer);
}

bool Pages::Contains(Address address) const {
  return (views_ != nullptr && views_->Contains(address)) ||
         std::ranges::any_of(std::views::values(table().regions()),
                             [&](const Range& region) { return region.Contains(address); });
}

}  // namespace tarn
