// What the library is told by the package. tarn/cupy/_allocator.py says what each import is.
#ifndef TARN_PYTHON_CUPY_ALLOCATOR_IMPORTS_H_
#define TARN_PYTHON_CUPY_ALLOCATOR_IMPORTS_H_

#include "python/cupy_allocator/python_api.h"

#define TARN_CUPY_IMPORTS(X) \
  X(get_device)              \
  X(get_current_stream)      \
  X(default_stream)          \
  X(base_memory)             \
  X(memory_pointer)          \
  X(stream_class)            \
  X(handle_attribute)        \
  X(mark_attribute)          \
  X(mark_stream)             \
  X(devices)                 \
  X(introduce)               \
  X(pool_for)                \
  X(make_room)               \
  X(fail)                    \
  X(get_hooks)               \
  X(malloc_with_hooks)       \
  X(tell_hooks_of_free)

namespace tarn::cupy {

struct Imports {
#define TARN_DECLARE(name) PyObject* name = nullptr;
  TARN_CUPY_IMPORTS(TARN_DECLARE)
#undef TARN_DECLARE
};

// Set before any other use of the library, and never released.
inline constinit Imports imports;

// Guarded by the GIL. Most programs have no hook, and need not pay for asking CuPy.
inline constinit bool expects_hooks = false;

// For Python: `expect_hooks()`, which comes before any thread enters one.
inline PyObject* ExpectHooks(PyObject* /*self*/, PyObject* /*no_arguments*/) {
  expects_hooks = true;
  return Ref::Share(Py_None).Release();
}

// Guarded by the GIL. While there are none, no array asks the package for its pool.
inline constinit long threads_in_regions = 0;

// For Python: `add_threads_in_regions(change)`.
inline PyObject* AddThreadsInRegions(PyObject* /*self*/, PyObject* change) {
  threads_in_regions += PyLong_AsLong(change);
  return Ref::Share(Py_None).Release();
}

// Whether this thread is inside a `cupy.cuda.MemoryHook`.
inline bool HasHooks() {
  if (!expects_hooks) return false;
  const Ref hooks = Call(imports.get_hooks);
  if (!hooks) PyErr_Clear();
  return hooks && PyDict_Size(hooks.get()) > 0;
}

}  // namespace tarn::cupy

#endif  // TARN_PYTHON_CUPY_ALLOCATOR_IMPORTS_H_
