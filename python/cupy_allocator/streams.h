// CuPy's streams: which is current, what a new one needs, and when one starts a capture.
#ifndef TARN_PYTHON_CUPY_ALLOCATOR_STREAMS_H_
#define TARN_PYTHON_CUPY_ALLOCATOR_STREAMS_H_

#include <cstdint>

#include "python/cupy_allocator/python_api.h"
#include "tarn/tarn.h"

namespace tarn::cupy {

// Tells the streams of one device apart.
struct StreamName {
  cudaStream_t handle = nullptr;  // Never 0, whose meaning depends on the caller.
  uint64_t thread = 0;            // Whose per-thread stream it is, or 0.

  bool is_default() const { return handle == cudaStreamLegacy || handle == cudaStreamPerThread; }
  bool operator==(const StreamName&) const = default;
};

// Returns the thread's current stream object on the device, and fills in its name.
Ref CurrentStream(int device, StreamName& name);

// Comes before the first allocation of a new stream object, without the GIL. It does nothing if the
// stream is capturing.
cudaError_t PassOnEndedStreamsMemory(cudaStream_t stream);

// For Python: `start_capture(begin, handle)` calls `begin`, and sees to it that Tarn knows of the
// capture from before it starts, and can give it the memory of its warm-up. Unlike Python code, it
// cannot be interrupted half-way.
PyObject* StartCapture(PyObject* self, PyObject* arguments);

}  // namespace tarn::cupy

#endif  // TARN_PYTHON_CUPY_ALLOCATOR_STREAMS_H_
