// Collects garbage before arrays begin to overflow, as CuPy's pool does before it fails.
#ifndef TARN_PYTHON_CUPY_ALLOCATOR_OVERFLOW_H_
#define TARN_PYTHON_CUPY_ALLOCATOR_OVERFLOW_H_

#include <utility>

#include "python/cupy_allocator/imports.h"
#include "python/cupy_allocator/interrupts.h"
#include "tarn/tarn.h"

namespace tarn::cupy {

// The pool that this thread's latest slow allocation named.
inline thread_local tarnPool_t asked_pool = nullptr;

// What Python raised during that allocation's collection, such as a signal's exception.
struct Raised {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
};
inline thread_local Raised raised;

// A collection takes many milliseconds, so there is none while the pool has host memory already.
inline int OnShortage(size_t /*size*/, int /*device*/, int attempt, void* /*user_data*/) {
  tarnStats stats{};
  if (caller != Caller::kAllocating || attempt != 1 ||
      tarnPoolGetStats(asked_pool, &stats) != cudaSuccess || stats.overflow_limit_bytes == 0 ||
      stats.overflow_reserved_bytes != 0) {
    return 0;
  }
  const PyGILState_STATE gil = PyGILState_Ensure();
  if (!Call(imports.make_room)) PyErr_Fetch(&raised.type, &raised.value, &raised.traceback);
  PyGILState_Release(gil);
  return 1;
}

// For each slow allocation, beforehand.
inline void ExpectShortage(tarnPool_t pool) {
  [[maybe_unused]] static const cudaError_t added = tarnAddOutOfMemoryHandler(OnShortage, nullptr);
  asked_pool = pool;
}

// And afterwards. Returns whether it has set Python's exception.
inline bool RaiseFromShortage() {
  const Raised error = std::exchange(raised, {});
  if (error.type != nullptr) PyErr_Restore(error.type, error.value, error.traceback);
  return error.type != nullptr;
}

}  // namespace tarn::cupy

#endif  // TARN_PYTHON_CUPY_ALLOCATOR_OVERFLOW_H_
