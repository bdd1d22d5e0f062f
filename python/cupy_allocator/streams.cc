#include "python/cupy_allocator/streams.h"

#include <atomic>

#include "python/cupy_allocator/imports.h"

namespace tarn::cupy {
namespace {

// The system's numbers for threads are reissued.
uint64_t ThreadNumber() {
  static std::atomic<uint64_t> last{0};
  thread_local const uint64_t number = ++last;
  return number;
}

// Whether far more memory is idle than the program has ever freed at a time.
bool IsMuchIdle() {
  constexpr uint64_t kAlwaysIdle = uint64_t{64} << 20;
  tarnStats stats{};
  if (tarnPoolGetStats(nullptr, &stats) != cudaSuccess) return false;
  const uint64_t idle = stats.cached_bytes + stats.pending_bytes;
  return idle + 2 * stats.live_bytes > kAlwaysIdle + 2 * stats.peak_live_bytes;
}

}  // namespace

Ref CurrentStream(int device, StreamName& name) {
  Ref stream = Call(imports.get_current_stream, Ref(PyLong_FromLong(device)).get());
  if (!stream) return {};
  const Ref number(PyObject_GetAttr(stream.get(), imports.handle_attribute));
  if (!number) return {};
  void* handle = PyLong_AsVoidPtr(number.get());
  if (handle == nullptr) {
    if (PyErr_Occurred() != nullptr) return {};
    handle = PyLong_AsVoidPtr(imports.default_stream);
  }
  name.handle = static_cast<cudaStream_t>(handle);
  name.thread = name.handle == cudaStreamPerThread ? ThreadNumber() : 0;
  return stream;
}

// A stream's free blocks stay with it when it ends, so a program that makes a stream for each task
// would fill the device, or with small arrays make Tarn search ever more streams. A fence could
// break a capture that Tarn has not seen, so other programs get none.
cudaError_t PassOnEndedStreamsMemory(cudaStream_t stream) {
  // A prime, so that each device has its turn in a program that goes round them.
  constexpr uint64_t kStreamsPerFence = 127;
  static std::atomic<uint64_t> streams{0};
  static std::atomic<uint64_t> newest{0};  // Ids rise, so no stream is counted twice.
  tarnKnownStream known{};
  if (const cudaError_t capturing = tarnStreamIdentify(&known, stream)) return capturing;
  const bool is_newest = known.id > newest;
  if (is_newest) newest = known.id;
  const bool is_due = is_newest && ++streams % kStreamsPerFence == 0;
  return is_due || IsMuchIdle() ? tarnDeviceFence() : cudaSuccess;
}

PyObject* StartCapture(PyObject* /*self*/, PyObject* arguments) {
  PyObject* begin = nullptr;
  unsigned long long handle = 0;
  if (PyArg_ParseTuple(arguments, "OK", &begin, &handle) == 0) return nullptr;
  const cudaError_t announced = WithoutGil([] {
    tarnDeviceFence();  // If it fails, the capture makes do with other memory.
    return tarnWillCapture();
  });
  // If Tarn cannot start, it will make no call that breaks the capture.
  if (announced != cudaSuccess) return Call(begin).Release();
  Ref result = Call(begin);
  WithoutGil([&] {
    // After any call in the capture, Tarn finds out for itself when that ends.
    if (result) tarnCaptureUsePool(reinterpret_cast<cudaStream_t>(handle), nullptr);
    return tarnDidCapture();
  });
  return result.Release();
}

}  // namespace tarn::cupy
