// One call's wait for the device.
#ifndef TARN_ALLOCATOR_POOL_CALLS_WAIT_H_
#define TARN_ALLOCATOR_POOL_CALLS_WAIT_H_

#include <algorithm>

#include "allocator/pool/pool.h"

namespace tarn {

// It polls, so that it can give up after the pool's time-out. The caller holds no lock that a call
// outside a capture needs.
class Wait {
 public:
  Wait(Driver& driver, Pool& pool, Shard& waiter)
      : driver_(driver), pool_(pool), waiter_(waiter), start_(driver.Now()) {}
  ~Wait() {
    if (has_paused_) pool_.meter().Book(PoolEvent::Kind::kWaited, waiter_, 0, elapsed());
  }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  Duration elapsed() const { return driver_.Now() - start_; }

  // Sleeps for half the time waited so far, but never long: each poll is a full search under the
  // pool's lock, and each sleep may overshoot. False, at once, after the time-out.
  bool Pause() {
    using namespace std::chrono_literals;
    const Duration waited = elapsed();
    if (waited >= pool_.options().timeout) return false;
    has_paused_ = true;
    driver_.Sleep(std::clamp<Duration>(waited / 2, 25us, 1ms));
    return true;
  }

 private:
  Driver& driver_;
  Pool& pool_;
  Shard& waiter_;
  const Duration start_;
  bool has_paused_ = false;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_WAIT_H_
