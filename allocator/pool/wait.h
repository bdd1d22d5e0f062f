// One call's wait for the device.
#ifndef TARN_ALLOCATOR_POOL_WAIT_H_
#define TARN_ALLOCATOR_POOL_WAIT_H_

#include <algorithm>

#include "allocator/pool/pool.h"

namespace tarn {

// It polls, so that it can give up after the pool's time-out. The caller holds no lock.
class Wait {
 public:
  Wait(Driver& driver, Pool& pool) : driver_(driver), pool_(pool), start_(driver.Now()) {}
  ~Wait() {
    if (pauses_ != 0) pool_.CountWait(elapsed());
  }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  Duration elapsed() const { return driver_.Now() - start_; }

  // Sleeps for an eighth of the time waited so far. False, at once, after the time-out.
  bool Pause() {
    using namespace std::chrono_literals;
    const Duration waited = elapsed();
    if (waited >= pool_.options().timeout) return false;
    ++pauses_;
    driver_.Sleep(std::clamp<Duration>(waited / 8, 10us, 5ms));
    return true;
  }

 private:
  Driver& driver_;
  Pool& pool_;
  const Duration start_;
  uint64_t pauses_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_WAIT_H_
