#ifndef TARN_ALLOCATOR_DRIVER_RETRY_ONCE_H_
#define TARN_ALLOCATOR_DRIVER_RETRY_ONCE_H_

#include "allocator/base/status.h"

namespace tarn {

// Makes a driver call that has no step to roll back to, such as one that gives something back. A
// driver that refuses twice has lost the device, and what it keeps is lost with it.
template <typename Call>
void RetryOnce(Call call) {
  if (call() != Code::kOk) (void)call();
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_RETRY_ONCE_H_
