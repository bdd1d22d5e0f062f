// Whether a second mapping of pages is in use.
#ifndef TARN_ALLOCATOR_ORDER_VIEW_USE_H_
#define TARN_ALLOCATOR_ORDER_VIEW_USE_H_

#include <atomic>
#include <optional>

#include "allocator/order/timeline.h"

namespace tarn {

struct ViewUse {
  // The block's free calls this before it gives the block's pieces back.
  void Vacate(Ticket last) {
    last_use = last;
    occupied.store(false, std::memory_order_release);
  }

  std::atomic<bool> occupied{false};
  std::optional<Ticket> last_use;  // While vacant: once it is done, the view may be unmapped.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_VIEW_USE_H_
