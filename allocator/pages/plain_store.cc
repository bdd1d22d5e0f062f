#include "allocator/pages/plain_store.h"

#include "allocator/driver/retry_once.h"

namespace tarn {
namespace {

// The driver rounds device allocations up to a multiple of this, and pins no less at a time.
constexpr Bytes kSmallestAllocation = MiB(2);

}  // namespace

PlainStore::~PlainStore() {
  if (lost_ && kind_ != Kind::kHostBuffers) return;
  for (const auto& [start, page] : table_.pages()) {
    RetryOnce([this, home = page.home] { return Free(home); });
  }
}

Bytes PlainStore::granularity() const {
  if (kind_ == Kind::kDeviceExact) return kAlignment;
  // At most 0.8% of a block of 8 MiB.
  return kind_ == Kind::kPinned ? KiB(64) : kSmallestAllocation;
}

Bytes PlainStore::GrowthFor(Bytes span) const {
  if (kind_ == Kind::kDeviceExact) return span;
  if (kind_ == Kind::kDevice) return RoundUp(span, granularity());
  // A whole number of such blocks, so that many of one size leave no gaps.
  const uint64_t blocks = (kSmallestAllocation.count() + span.count() - 1) / span.count();
  return RoundUp(span * blocks, granularity());
}

Result<Extent> PlainStore::Grow(const GrowthPlan& plan, Bytes exact, const Context& context) {
  if (!owner_) owner_ = context;
  const Context& owner = *owner_;
  TARN_RETURN_IF_ERROR(EnableWaitingPeers(owner));
  Range range{Address(), plan.size};
  const Bytes asked = kind_ == Kind::kDeviceExact ? exact : plan.size;
  const Code code = kind_ == Kind::kPinned ? driver_.AllocateHost(owner, asked, range.start)
                    : kind_ == Kind::kHostBuffers
                        ? driver_.AllocateHostBuffer(owner, asked, range.start)
                        : driver_.AllocatePlain(owner, asked, range.start);
  if (code == Code::kOutOfMemory) return Extent();
  TARN_RETURN_IF_ERROR(driver_.Check(code, "growing the pool"));
  const RegionId region = table_.AddRegion(range, plan.size_class);
  table_.Insert({range, region});
  return Extent{range, region};
}

Status PlainStore::Release(const Page& page) {
  TARN_RETURN_IF_ERROR(driver_.Check(Free(page.home), "shrinking the pool"));
  table_.Erase(page.home.start);
  table_.RemoveRegion(page.region);
  return {};
}

Status PlainStore::EnableAccess(const Context& peer) {
  if (kind_ >= Kind::kPinned) return {};  // Every context can use it.
  if (owner_) return driver_.Check(driver_.EnablePeerAccess(peer, *owner_), "enabling peer access");
  waiting_peers_.push_back(peer);
  return {};
}

bool PlainStore::LoseWith(const Context& context) {
  std::erase(waiting_peers_, context);
  lost_ = lost_ || owner_ == context;
  return lost_;
}

Code PlainStore::Free(Range range) {
  if (kind_ == Kind::kHostBuffers && owner_) return driver_.FreeHostBuffer(*owner_, range);
  return kind_ == Kind::kPinned ? driver_.FreeHost(range.start) : driver_.FreePlain(range.start);
}

Status PlainStore::EnableWaitingPeers(const Context& owner) {
  for (; !waiting_peers_.empty(); waiting_peers_.pop_back()) {
    TARN_RETURN_IF_ERROR(driver_.Check(driver_.EnablePeerAccess(waiting_peers_.back(), owner),
                                       "enabling peer access"));
  }
  return {};
}

}  // namespace tarn
