// A value behind a spin lock.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_SPIN_LOCKED_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_SPIN_LOCKED_H_

#include <c10/util/ScopeExit.h>

#include <atomic>
#include <thread>

namespace tarn::pytorch {

// As c10::Synchronized, for what every tensor touches briefly. It costs a third of a mutex.
template <typename Value>
class SpinLocked {
 public:
  template <typename Use>
  auto WithLock(Use use) {
    while (is_locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    const auto unlock =
        c10::make_scope_exit([this] { is_locked_.store(false, std::memory_order_release); });
    return use(value_);
  }

 private:
  std::atomic<bool> is_locked_ = false;
  Value value_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_SPIN_LOCKED_H_
