// One call's wait for the device.
#ifndef TARN_ALLOCATOR_POOL_CALLS_WAIT_H_
#define TARN_ALLOCATOR_POOL_CALLS_WAIT_H_

#include <algorithm>

#include "allocator/pool/calls/shared_state.h"

namespace tarn {

// It polls, so that it can be interrupted or time out. The caller holds no lock that a call
// outside a capture needs.
class Wait {
 public:
  Wait(SharedState& shared, Pool& pool, Shard& waiter)
      : driver_(shared.driver),
        handlers_(shared.handlers),
        pool_(pool),
        waiter_(waiter),
        start_(driver_.Now()) {}
  ~Wait() {
    if (has_paused_) pool_.account().Book(PoolEvent::Kind::kWaited, waiter_, 0, elapsed());
  }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  bool has_paused() const { return has_paused_; }
  Duration elapsed() const { return driver_.Now() - start_; }

  // Sleeps for half the time waited so far, but never long: each poll is a full search under the
  // pool's lock, and each sleep may overshoot. False, at once, after the time-out. It fails if the
  // program interrupts it.
  Result<bool> Pause() {
    using namespace std::chrono_literals;
    const Duration waited = elapsed();
    if (waited >= pool_.options().timeout) return false;
    if (waited >= asked_at_ + 50ms) {
      asked_at_ = waited;
      if (handlers_.WantInterrupt()) {
        return Status(Code::kTimeout, "the wait for the device was interrupted");
      }
    }
    has_paused_ = true;
    driver_.Sleep(std::clamp<Duration>(waited / 2, 25us, 1ms));
    return true;
  }

 private:
  Driver& driver_;
  Handlers& handlers_;
  Pool& pool_;
  Shard& waiter_;
  const Duration start_;
  Duration asked_at_{};  // When the interrupt handler was last called.
  bool has_paused_ = false;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_WAIT_H_
