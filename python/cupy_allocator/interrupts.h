// Lets Ctrl-C end a wait for memory.
#ifndef TARN_PYTHON_CUPY_ALLOCATOR_INTERRUPTS_H_
#define TARN_PYTHON_CUPY_ALLOCATOR_INTERRUPTS_H_

#include <atomic>
#include <optional>

#include "python/cupy_allocator/python_api.h"
#include "tarn/tarn.h"

namespace tarn::cupy {

enum class Caller { kOther, kAllocating, kInterrupted };

inline thread_local Caller caller = Caller::kOther;
inline std::atomic<unsigned long> main_thread{0};

// It leaves the signal pending, because Python's handler may call Tarn. It leaves alone the waits
// of other libraries, which may hold locks under which the GIL must not be taken.
inline int OnWait(int nested, void* /*user_data*/) {
  if (nested != 0 || caller == Caller::kOther || PyThread_get_thread_ident() != main_thread)
    return 0;
  const PyGILState_STATE gil = PyGILState_Ensure();
  if (PyOS_InterruptOccurred() != 0) {
    PyErr_SetInterrupt();
    caller = Caller::kInterrupted;
  }
  PyGILState_Release(gil);
  return caller == Caller::kInterrupted ? 1 : 0;
}

// For Python: `watch_interrupts(main_thread_id)` gives Tarn the handler, and returns the code.
inline PyObject* WatchInterrupts(PyObject* /*self*/, PyObject* main_thread_id) {
  main_thread = PyLong_AsUnsignedLong(main_thread_id);
  return PyLong_FromLong(tarnAddInterruptHandler(OnWait, nullptr));
}

// Runs `allocate` without the GIL. Ctrl-C runs Python's handler, and the wait goes on unless that
// raises. There is then no code, and the exception is set.
template <typename Allocate>
std::optional<cudaError_t> Interruptibly(Allocate allocate) {
  for (;;) {
    const Caller outer = std::exchange(caller, Caller::kAllocating);
    const cudaError_t code = WithoutGil(allocate);
    const bool interrupted = std::exchange(caller, outer) == Caller::kInterrupted;
    if (code != cudaErrorTimeout) return code;
    if (PyErr_CheckSignals() != 0) return std::nullopt;
    if (!interrupted) return code;
  }
}

}  // namespace tarn::cupy

#endif  // TARN_PYTHON_CUPY_ALLOCATOR_INTERRUPTS_H_
