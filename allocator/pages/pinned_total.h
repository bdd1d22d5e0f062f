// The host memory that all pools together have pinned.
#ifndef TARN_ALLOCATOR_PAGES_PINNED_TOTAL_H_
#define TARN_ALLOCATOR_PAGES_PINNED_TOTAL_H_

#include <atomic>

#include "allocator/driver/driver.h"

namespace tarn {

inline constinit std::atomic<uint64_t> pinned_bytes{0};

// Pinning all of the host's memory would bring the system down before any call failed.
inline Bytes RoomToPin(Driver& driver) {
  return Excess(driver.HostCapacity() / 4 * 3, Bytes(pinned_bytes));
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_PINNED_TOTAL_H_
