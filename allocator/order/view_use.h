// Whether a second mapping of pages is in use.
#ifndef TARN_ALLOCATOR_ORDER_VIEW_USE_H_
#define TARN_ALLOCATOR_ORDER_VIEW_USE_H_

#include <atomic>
#include <optional>

#include "allocator/order/timeline.h"

namespace tarn {

struct ViewUse {
  // The block's free calls this, on any thread, before it gives the block's pieces back.
  void Vacate(Ticket last) {
    last_use = last;
    next_vacated = vacated->load();
    while (!vacated->compare_exchange_weak(next_vacated, this)) {
    }
  }

  std::atomic<ViewUse*>* vacated = nullptr;  // The top of a stack that its owner empties.
  ViewUse* next_vacated = nullptr;
  std::optional<Ticket> last_use;  // While vacant: once it is done, the view may be unmapped.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_VIEW_USE_H_
