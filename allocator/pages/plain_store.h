// The backings of plain driver allocations. Each allocation is one page, in a region of its own.
#ifndef TARN_ALLOCATOR_PAGES_PLAIN_STORE_H_
#define TARN_ALLOCATOR_PAGES_PLAIN_STORE_H_

#include <optional>
#include <vector>

#include "allocator/pages/page_store.h"

namespace tarn {

// All allocations are made in one context, the first that asks, and end with it.
class PlainStore final : public PageStore {
 public:
  enum class Kind : uint8_t {
    kDevice,
    kDeviceExact,  // Of each block's exact size, so that compute-sanitizer sees past its end.
    kPinned,
    kHostBuffers,  // Several times quicker to pin, but in larger steps.
  };

  PlainStore(Driver& driver, Kind kind) : driver_(driver), kind_(kind) {}
  ~PlainStore() override;

  Bytes granularity() const override;
  Bytes GrowthFor(Bytes span) const override;
  Result<Extent> Grow(const GrowthPlan& plan, Bytes exact, const Context& context) override;
  Status Release(const Page& page) override;
  bool release_waits() const override { return true; }
  Status EnableAccess(const Context& peer) override;
  bool LoseWith(const Context& context) override;

 private:
  Code Free(Range range);
  Status EnableWaitingPeers(const Context& owner);

  Driver& driver_;
  const Kind kind_;
  std::optional<Context> owner_;
  std::vector<Context> waiting_peers_;  // Until there is an owner.
  bool lost_ = false;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_PLAIN_STORE_H_
