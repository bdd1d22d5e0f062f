#ifndef TARN_ALLOCATOR_BASE_ATOMIC_MAX_H_
#define TARN_ALLOCATOR_BASE_ATOMIC_MAX_H_

#include <atomic>

namespace tarn {

// Sets `target` to `value` unless it is already as large.
template <typename T>
void RaiseTo(std::atomic<T>& target, T value) {
  T seen = target.load();
  while (seen < value && !target.compare_exchange_weak(seen, value)) {
  }
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_ATOMIC_MAX_H_
