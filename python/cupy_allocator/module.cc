// The function that CuPy calls for each array, and the library's entry point.
#include <algorithm>
#include <cstdint>

#include "python/cupy_allocator/driver.h"
#include "python/cupy_allocator/imports.h"
#include "python/cupy_allocator/interrupts.h"
#include "python/cupy_allocator/memory.h"
#include "python/cupy_allocator/overflow.h"
#include "python/cupy_allocator/streams.h"
#include "tarn/adapter.h"

namespace tarn::cupy {
namespace {

// CuPy's pool rounds sizes to this, and its kernels may rely on it.
constexpr size_t kUnit = 512;

// The driver answers sooner than CuPy, but only for a thread that has a context.
Ref CurrentDevice() {
  CUdevice device = 0;
  const bool is_known = PySet_Size(imports.devices) > 0 && Driver::Get().GetDevice(device);
  return is_known ? Ref(PyLong_FromLong(device)) : Call(imports.get_device);
}

// For what the stream's cache cannot serve at once.
bool AllocateSlowly(Memory& memory, tarnPool_t pool, PyObject* stream, bool is_new_stream) {
  const StreamName& name = memory.stream;
  if (is_new_stream) WithoutGil([&] { return PassOnEndedStreamsMemory(name.handle); });
  const auto allocate = [&] {
    ExpectShortage(pool);
    const cudaError_t code =
        pool != nullptr ? tarnMallocFromPoolAsync(&memory.start, memory.size, pool, name.handle)
                        : tarnMallocAsync(&memory.start, memory.size, name.handle);
    // A capture on a blocking stream puts the legacy stream out of use, but not CuPy's pool.
    if (code != cudaErrorStreamCaptureImplicit) return code;
    return pool != nullptr ? tarnMallocFromPool(&memory.start, memory.size, pool)
                           : tarnMalloc(&memory.start, memory.size);
  };
  std::optional<cudaError_t> code = Interruptibly(allocate);
  if (code == cudaErrorMemoryAllocation && raised.type == nullptr) {
    code = Call(imports.make_room) ? Interruptibly(allocate) : std::nullopt;
  }
  if (RaiseFromShortage()) {
    (void)tarnFreeToOwner(std::exchange(memory.start, nullptr));
    return false;
  }
  if (code != cudaSuccess) {
    if (code) Py_DecRef(PyObject_CallFunction(imports.fail, "ik", *code, memory.size));
    return false;
  }
  memory.is_graphs = Driver::Get().IsCapturing(name.handle);
  if (memory.is_graphs && !name.is_default() &&
      PyObject_IsInstance(stream, imports.stream_class) == 1) {
    memory.capturing_stream = Ref::Share(stream).Release();
  }
  return true;
}

// Gives `memory` a block on the current stream, or sets an exception.
bool Allocate(Memory& memory, PyObject* device) {
  if (PySet_Contains(imports.devices, device) != 1 && !Call(imports.introduce, device))
    return false;
  tarnPool_t pool = nullptr;
  if (threads_in_regions != 0) [[unlikely]] {
    const Ref handle = Call(imports.pool_for, device);
    if (!handle) return false;
    pool = static_cast<tarnPool_t>(PyLong_AsVoidPtr(handle.get()));
  }
  StreamName& name = memory.stream;
  const Ref stream = CurrentStream(memory.device, name);
  if (!stream) return false;
  Ref follows_legacy = name.is_default()
                           ? Ref::Share(Py_True)
                           : Ref(PyObject_GetAttr(stream.get(), imports.mark_attribute));
  const bool is_new_stream = !follows_legacy;
  if (is_new_stream) {
    PyErr_Clear();
    follows_legacy = Call(imports.mark_stream, stream.get());
    if (!follows_legacy) return false;
  }
  memory.follows_legacy = follows_legacy.get() == Py_True;
  // No stream is promised: CuPy hears of neither a device reset nor another library's capture.
  memory.start = tarnBlockTryMalloc(memory.size, pool, {name.handle, 0});
  if (memory.start == nullptr && !AllocateSlowly(memory, pool, stream.get(), is_new_stream))
    return false;
  memory.context = Driver::Get().context();
  return true;
}

PyObject* MallocWithoutHooks(PyObject* /*self*/, PyObject* argument) {
  const Ref index(PyNumber_Index(argument));
  if (!index) return nullptr;
  const size_t size = PyLong_AsSize_t(index.get());
  if (size == SIZE_MAX && PyErr_Occurred() != nullptr) return nullptr;
  const Ref device = CurrentDevice();
  Ref object = device ? NewMemory() : Ref();
  if (!object) return nullptr;
  Memory& memory = *reinterpret_cast<Memory*>(object.get());
  memory.size = (std::min(size, SIZE_MAX - kUnit) + kUnit - 1) / kUnit * kUnit;
  memory.device = static_cast<int>(PyLong_AsLong(device.get()));
  if (size != 0 && !Allocate(memory, device.get())) return nullptr;
  return PointerTo(std::move(object)).Release();
}

PyObject* Malloc(PyObject* self, PyObject* size) {
  return HasHooks() ? Call(imports.malloc_with_hooks, size).Release()
                    : MallocWithoutHooks(self, size);
}

PyMethodDef functions[] = {
    {"malloc", Malloc, METH_O,
     "malloc(size, /)\n--\n\nAllocates on CuPy's current device and stream. It suits "
     "`cupy.cuda.using_allocator` too."},
    {"malloc_without_hooks", MallocWithoutHooks, METH_O, nullptr},
    {"expect_hooks", ExpectHooks, METH_NOARGS, nullptr},
    {"add_threads_in_regions", AddThreadsInRegions, METH_O, nullptr},
    {"start_capture", StartCapture, METH_VARARGS, nullptr},
    {"watch_interrupts", WatchInterrupts, METH_O, nullptr},
    {},
};

}  // namespace

// Takes the imports from the attributes of `given`, and adds the class and functions to `module`.
extern "C" TARN_API int tarnCupyStart(PyObject* given, PyObject* module) {
#define TARN_IMPORT(name)                              \
  imports.name = PyObject_GetAttrString(given, #name); \
  if (imports.name == nullptr) return -1;
  TARN_CUPY_IMPORTS(TARN_IMPORT)
#undef TARN_IMPORT
  return AddMemoryClass(module) != 0 ? -1 : PyModule_AddFunctions(module, functions);
}

}  // namespace tarn::cupy
