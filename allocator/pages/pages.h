// A pool's physical memory: its pages at their home addresses, and the views of them.
#ifndef TARN_ALLOCATOR_PAGES_PAGES_H_
#define TARN_ALLOCATOR_PAGES_PAGES_H_

#include <memory>
#include <optional>

#include "allocator/pages/backing.h"
#include "allocator/pages/host_share.h"
#include "allocator/pages/page_store.h"
#include "allocator/pages/pauser.h"
#include "allocator/pages/views.h"

namespace tarn {

// It carries out plans and makes none. A call that fails leaves no trace. It is destroyed only when
// no queued work uses it. Not thread-safe.
class Pages {
 public:
  // `backing` is not kAuto. With `on_host` the memory is the host's: pages that `device` maps, or
  // with any other backing pinned memory.
  Pages(Driver& driver, DeviceId device, const std::optional<HostShare::Terms>& on_host,
        const DeviceInfo& info, Place place, Backing backing, MovePolicy moves);

  PageStore& store() { return *store_; }
  const PageTable& table() const { return store_->table(); }
  // Paused pages count too.
  Bytes reserved() const { return store_->reserved(); }
  Bytes granularity() const { return store_->granularity(); }
  // Null if pages do not move.
  Views* views() { return views_.get(); }
  // Null unless pages are mapped, and on the device.
  Pauser* pauser() { return pauser_.get(); }
  bool is_paused() const { return pauser_ != nullptr && pauser_->is_paused(); }

  // What the device or the host could still give. The device's is an estimate, unless that is under
  // `fresh_below`.
  Result<Bytes> Available(const Context& context, Bytes fresh_below);
  // As PageStore::Grow.
  Result<Extent> Grow(const GrowthPlan& plan, Bytes exact, const Context& context);
  // No queued work uses the page.
  Status Release(const Page& page);

  Status EnableAccess(const Context& peer);
  bool Contains(Address address) const;

 private:
  Driver& driver_;
  std::optional<HostShare> host_;
  std::unique_ptr<PageStore> store_;
  std::unique_ptr<Views> views_;
  std::unique_ptr<Pauser> pauser_;
  Bytes available_;
  uint64_t growths_since_reading_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_PAGES_H_
