// Tells the package when a device is short of memory, so that it can offload activations.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_PRESSURE_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_PRESSURE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tarn::pytorch {

// No Python runs before a device's first shortage. The package may then ask to hear again after so
// many bytes have been allocated. Its own allocations do not reach it.
//
// These calls take the GIL, so the caller holds none of Tarn's, the backend's or the native
// allocator's locks. An exception from Python, such as KeyboardInterrupt, is raised in the main
// thread when that next runs Python.
class Pressure {
 public:
  static void BeforeAllocating(uint8_t device, size_t size) noexcept {
    if (countdowns_[device].load(std::memory_order_relaxed) != 0) [[unlikely]] {
      CountDown(device, size);
    }
  }

  // For a request that the device cannot hold. Returns whether any memory was freed.
  static bool Relieve(uint8_t device, size_t size) noexcept { return Ask(device, size, true); }

  // Call it before the interpreter is finalised.
  static void Stop() { has_stopped_ = true; }

 private:
  static void CountDown(uint8_t device, size_t size) noexcept;
  static bool Ask(uint8_t device, size_t size, bool is_shortage) noexcept;

  // Bytes until the next call, or 0 for none. Threads that race here only shift that call.
  static inline std::array<std::atomic<size_t>, UINT8_MAX + 1> countdowns_;
  static inline std::atomic<bool> has_stopped_ = false;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_PRESSURE_H_
