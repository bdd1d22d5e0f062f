// CuPy's memory object for one of Tarn's blocks, whose end frees the block.
//
// The free runs no Python code but the program's memory hooks, so it cannot swallow a
// KeyboardInterrupt. The cycle collector does not track the object, so the free comes after every
// finaliser of a cycle that holds it.
#ifndef TARN_PYTHON_CUPY_ALLOCATOR_MEMORY_H_
#define TARN_PYTHON_CUPY_ALLOCATOR_MEMORY_H_

#include "python/cupy_allocator/driver.h"
#include "python/cupy_allocator/python_api.h"
#include "python/cupy_allocator/streams.h"

namespace tarn::cupy {

struct Memory {
  // These four are `cupy.cuda.BaseMemory`, as tarn/cupy/_allocator.py has checked.
  PyObject head;
  void* start;
  size_t size;
  int device;

  CUcontext context;
  StreamName stream;
  bool follows_legacy;         // Whether the stream is known to wait for the legacy stream's work.
  bool is_graphs;              // Whether the stream was capturing.
  PyObject* capturing_stream;  // In that case, the object that keeps the stream alive, if any does.
  PyObject* attributes;        // Its `__dict__`, which keeps declared streams until after the free.
};

// Makes the class, as `module.Memory`. Returns -1 if that fails.
int AddMemoryClass(PyObject* module);

// Returns a `Memory` of zeros, which owns the block that the caller then puts in it.
Ref NewMemory();

// Returns `cupy.cuda.MemoryPointer(memory, 0)`, in half the time of that call.
Ref PointerTo(Ref memory);

}  // namespace tarn::cupy

#endif  // TARN_PYTHON_CUPY_ALLOCATOR_MEMORY_H_
