// The host memory that pools have pinned, and how much more they may.
#ifndef TARN_ALLOCATOR_PAGES_HOST_SHARE_H_
#define TARN_ALLOCATOR_PAGES_HOST_SHARE_H_

#include <algorithm>
#include <atomic>

#include "allocator/driver/driver.h"
#include "allocator/policy/tuning.h"

namespace tarn {

// Of all pools together.
inline constinit std::atomic<uint64_t> pinned_bytes{0};

// Pinning all of the host's memory would bring the system down before any call failed.
inline Bytes RoomToPin(Driver& driver) {
  return Excess(driver.HostCapacity() / 4 * 3, Bytes(pinned_bytes));
}

// The same, and within what the host and the container have left. What Tarn has pinned counts
// towards the part that is spared, or many small steps would use that up.
inline Bytes SafeRoomToPin(Driver& driver) {
  const Bytes available = driver.HostAvailable();
  const Bytes spared = (available + Bytes(pinned_bytes)) / kTuning.host_spare_divisor;
  return std::min(RoomToPin(driver), Excess(available, spared));
}

// One pool's part of the host's memory. Not thread-safe.
class HostShare {
 public:
  struct Terms {
    bool is_cautious = false;  // It keeps to SafeRoomToPin.
    // The pools that name one such total keep it within `most`, each by its own figure.
    std::atomic<uint64_t>* total = nullptr;
    Bytes most = Bytes::Max();
  };

  HostShare(Driver& driver, const Terms& terms) : driver_(driver), terms_(terms) {}
  ~HostShare() { Return(taken_); }
  HostShare(const HostShare&) = delete;
  HostShare& operator=(const HostShare&) = delete;

  Bytes Left() const {
    return std::min(terms_.is_cautious ? SafeRoomToPin(driver_) : RoomToPin(driver_),
                    Excess(terms_.most, Bytes(total())));
  }

  // Calls `pin()`, which returns how much of `size` it got, unless the total has no room for all.
  template <typename Pin>
  void Take(Bytes size, Pin pin) {
    for (uint64_t before = total();;) {
      if (size > Excess(terms_.most, Bytes(before))) return;
      if (total().compare_exchange_weak(before, before + size.count())) break;
    }
    const Bytes got = pin();
    total() -= (size - got).count();
    pinned_bytes += got.count();
    taken_ += got;
  }

  void Return(Bytes size) {
    total() -= size.count();
    pinned_bytes -= size.count();
    taken_ -= size;
  }

 private:
  std::atomic<uint64_t>& total() const { return terms_.total != nullptr ? *terms_.total : own_; }

  Driver& driver_;
  const Terms terms_;
  mutable std::atomic<uint64_t> own_{0};
  Bytes taken_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_HOST_SHARE_H_
