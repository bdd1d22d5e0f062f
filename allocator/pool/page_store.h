// A pool's physical pages and address ranges, and every driver call that changes them.
#ifndef TARN_ALLOCATOR_POOL_PAGE_STORE_H_
#define TARN_ALLOCATOR_POOL_PAGE_STORE_H_

#include <span>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/heap/page_table.h"
#include "allocator/heap/placement.h"
#include "allocator/profile/stats.h"

namespace tarn {

// A call that fails leaves no trace, unless it says otherwise. Not thread-safe.
class PageStore {
 public:
  PageStore(Driver& driver, DeviceId device, const DeviceInfo& info, Bytes limit);
  // No queued work uses the pages.
  ~PageStore();
  PageStore(const PageStore&) = delete;
  PageStore& operator=(const PageStore&) = delete;

  const PageTable& table() const { return table_; }
  Bytes granularity() const { return info_.granularity; }
  Bytes reserved() const { return table_.mapped(); }
  Bytes peak_reserved() const { return peak_reserved_; }
  void ResetPeak() { peak_reserved_ = reserved(); }
  const PageCounters& counters() const { return counters_; }

  struct Room {
    Bytes bytes;  // How much more the pool can take.
    Bytes device_free;
    bool set_by_limit = false;
  };
  // The device's share is a recent figure, and a fresh one if `wanted` comes anywhere near it.
  Result<Room> RoomFor(Bytes wanted, const Context& context);

  // Adds a gap of at least `size`.
  Status AddRegion(Bytes size);

  // Puts pages of at most `page_size` behind a prefix of the plan's range, and returns it. The
  // prefix is short, or empty, if the device ran out of memory.
  Result<Extent> Grow(const Growth& plan, Bytes page_size);

  // No queued work uses the page, and it has no mapping but its home.
  Status Release(const Page& page);

  // Maps `pages` side by side at new addresses.
  Result<Range> MapAgain(std::span<const Page> pages);
  // For whole pages of such a range, and then for all its addresses.
  Status Unmap(Range range);
  void ReleaseAddresses(Range range);

 private:
  class Stopwatch;

  void UndoMap(Range range);
  void UndoCreate(PageHandle page);

  Driver& driver_;
  const DeviceId device_;
  const DeviceInfo info_;
  const Bytes limit_;
  PageTable table_;
  Bytes peak_reserved_;
  PageCounters counters_;
  Bytes device_free_;
  Duration device_free_read_at_{};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_PAGE_STORE_H_
