// Follows the largest fall in a device's free memory.
#ifndef TARN_BENCH_HARNESS_MEMORY_WATCH_H_
#define TARN_BENCH_HARNESS_MEMORY_WATCH_H_

#include <algorithm>
#include <chrono>

#include "bench/harness/device.h"

namespace tarn::bench {

// Asking the device after every call would take longer than all the benchmarks. But taking memory
// means entering the kernel driver, which costs 12 µs or more, so a quick call has taken none.
// This needs nothing from the allocator, and so treats all alike.
class MemoryWatch {
 public:
  static constexpr Duration kQuickCall = std::chrono::microseconds(5);

  MemoryWatch(Device& device, Bytes free_at_start)
      : device_(device), free_at_start_(free_at_start), call_start_(device.Now()) {}

  // Leaves the time since the last call out of the next one.
  void BeforeCall() { call_start_ = device_.Now(); }

  void AfterCall() {
    const Duration now = device_.Now();
    const bool quick = now - call_start_ < kQuickCall;
    call_start_ = now;
    if (!quick) Sample();
  }

  // The largest fall so far.
  Bytes Sample() {
    taken_ = std::max(taken_, Excess(free_at_start_, device_.FreeMemory()));
    BeforeCall();
    return taken_;
  }

 private:
  Device& device_;
  Bytes free_at_start_;
  Duration call_start_;
  Bytes taken_;
};

}  // namespace tarn::bench

#endif  // TARN_BENCH_HARNESS_MEMORY_WATCH_H_
