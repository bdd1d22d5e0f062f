#include "allocator/pages/pages.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "allocator/pages/mapped_store.h"
#include "allocator/pages/plain_store.h"

namespace tarn {

Pages::Pages(Driver& driver, DeviceId device, const std::optional<HostShare::Terms>& on_host,
             const DeviceInfo& info, Place place, Backing backing, MovePolicy moves)
    : driver_(driver) {
  using enum PlainStore::Kind;
  if (on_host) host_.emplace(driver, *on_host);
  if (backing != Backing::kMapped) {
    const auto on_device = backing == Backing::kPlain ? kDevice : kDeviceExact;
    const auto pinned = place == Place::kOverflow ? kHostBuffers : kPinned;
    store_ = std::make_unique<PlainStore>(driver, on_host ? pinned : on_device);
    return;
  }
  auto mapped = std::make_unique<MappedStore>(driver, device, place, info);
  if (moves == MovePolicy::kOn) views_ = std::make_unique<Views>(*mapped);
  if (!on_host) pauser_ = std::make_unique<Pauser>(driver, *mapped, views_.get());
  store_ = std::move(mapped);
}

Result<Bytes> Pages::Available(const Context& context, Bytes fresh_below) {
  if (host_) return host_->Left();
  if (available_ < fresh_below || growths_since_reading_ >= kTuning.growths_per_reading) {
    TARN_RETURN_IF_ERROR(
        driver_.Check(driver_.FreeMemory(context, available_), "reading free memory"));
    growths_since_reading_ = 0;
  }
  return available_;
}

Result<Extent> Pages::Grow(const GrowthPlan& plan, Bytes exact, const Context& context) {
  if (host_) {
    Result<Extent> extent = Extent();
    host_->Take(plan.size, [&] {
      extent = store_->Grow(plan, exact, context);
      return extent.ok() ? extent->range.size : Bytes();
    });
    return extent;
  }
  TARN_TRY(extent, store_->Grow(plan, exact, context));
  available_ = extent->range.size < plan.size ? Bytes() : Excess(available_, plan.size);
  ++growths_since_reading_;
  return extent;
}

Status Pages::Release(const Page& page) {
  if (views_ != nullptr) TARN_RETURN_IF_ERROR(views_->Forget(page));
  available_ = Bytes();
  const Bytes size = page.home.size;
  TARN_RETURN_IF_ERROR(store_->Release(page));
  if (host_) host_->Return(size);
  return {};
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
