// The operator that a framework is running on the calling thread, for blocks and kernels alike.
#ifndef TARN_ALLOCATOR_PROFILE_CUDA_CURRENT_OPERATOR_H_
#define TARN_ALLOCATOR_PROFILE_CUDA_CURRENT_OPERATOR_H_

#include <atomic>

#include "tarn/adapter.h"

namespace tarn {

// Null until a framework gives one.
inline constinit std::atomic<decltype(tarnOperatorHooks::current)> operator_hook{nullptr};

// Null if there is none.
inline const tarnOperator* CurrentOperator() {
  const auto hook = operator_hook.load(std::memory_order_acquire);
  return hook != nullptr ? hook() : nullptr;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CUDA_CURRENT_OPERATOR_H_
