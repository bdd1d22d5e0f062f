#include "python/cupy_allocator/memory.h"

#include <structmember.h>

#include <cstddef>

#include "python/cupy_allocator/imports.h"

namespace tarn::cupy {
namespace {

// `cupy.cuda.MemoryPointer`, as tarn/cupy/_allocator.py has checked.
struct Pointer {
  PyObject head;
  void* methods;
  void* address;
  int device;
  PyObject* memory;
};

constinit PyTypeObject* memory_class = nullptr;

// If the use cannot be declared then the context is lost, and the block with it.
cudaError_t FreeAfter(const Memory& block, cudaStream_t user) {
  cudaError_t code = tarnRecordStream(block.start, user);
  // A capture reuses a block only if its own stream is declared.
  if (code == cudaSuccess && block.capturing_stream != nullptr && Driver::Get().IsCapturing(user) &&
      Driver::Get().IsCapturing(block.stream.handle)) {
    code = tarnRecordStream(block.start, block.stream.handle);
  }
  return code != cudaSuccess ? code : tarnFreeToOwner(block.start);
}

cudaError_t FreeAfterDefaultStream(const Memory& block) {
  // The default streams are those of the current context.
  const Driver& driver = Driver::Get();
  CUcontext before = driver.context();
  driver.SetContext(block.context);
  // The per-thread stream waits for the legacy one, so it can stand for it. An event on the legacy
  // stream itself would order all blocking streams behind each other, and break a capture on one.
  const cudaError_t code = FreeAfter(block, cudaStreamPerThread);
  driver.SetContext(before);
  return code;
}

// Whether the block's own stream, by its order alone, comes after the work queued on `current`.
bool IsOrderedAfter(const Memory& block, StreamName current) {
  if (current == block.stream) return !Driver::Get().IsCapturing(current.handle);
  return current.handle == cudaStreamLegacy && block.follows_legacy;
}

// As in CuPy's pool, the block stays with its own stream. The free also covers the current one.
void Free(const Memory& block) {
  StreamName current;
  const bool is_known = Py_IsInitialized() != 0 && CurrentStream(block.device, current);
  if (is_known && !IsOrderedAfter(block, current)) {
    WithoutGil([&] {
      return current.is_default() ? FreeAfterDefaultStream(block)
                                  : FreeAfter(block, current.handle);
    });
  } else if (block.is_graphs || block.attributes != nullptr) {
    WithoutGil([&] { return tarnFreeToOwner(block.start); });
  } else {
    // This takes no lock that a waiting thread holds, so it need not lose its turn with the GIL.
    tarnFreeToOwner(block.start);
  }
}

void CallHooks(const char* event, PyObject* object, const Memory& block) {
  PyErr_Clear();
  const Ref result(PyObject_CallFunction(imports.tell_hooks_of_free, "sinNN", event, block.device,
                                         block.size, PyLong_FromVoidPtr(block.start),
                                         PyLong_FromVoidPtr(object)));
  if (!result) PyErr_WriteUnraisable(imports.tell_hooks_of_free);
}

void Destroy(PyObject* object) {
  // An exception may be passing through the code that dropped the array.
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  const Memory& block = *reinterpret_cast<Memory*>(object);
  if (block.start != nullptr) {
    const bool has_hooks = Py_IsInitialized() != 0 && HasHooks();
    if (has_hooks) CallHooks("free_preprocess", object, block);
    Free(block);
    if (has_hooks) CallHooks("free_postprocess", object, block);
  }
  Py_DecRef(block.capturing_stream);
  Py_DecRef(block.attributes);
  PyObject_Free(object);
  Py_DecRef(reinterpret_cast<PyObject*>(memory_class));
  PyErr_Restore(type, value, traceback);
}

}  // namespace

int AddMemoryClass(PyObject* module) {
  PyMemberDef members[] = {
      {"__dictoffset__", T_PYSSIZET, offsetof(Memory, attributes), READONLY, nullptr}, {}};
  PyType_Slot slots[] = {
      {Py_tp_dealloc, reinterpret_cast<void*>(Destroy)}, {Py_tp_members, members}, {}};
  PyType_Spec spec{"tarn.cupy.Memory", sizeof(Memory), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  PyObject* const made = PyType_FromSpecWithBases(&spec, imports.base_memory);
  memory_class = reinterpret_cast<PyTypeObject*>(made);  // Never released.
  return PyModule_AddObjectRef(module, "Memory", made);
}

Ref NewMemory() { return Ref(PyType_GenericAlloc(memory_class, 0)); }

Ref PointerTo(Ref memory) {
  auto* const type = reinterpret_cast<PyTypeObject*>(imports.memory_pointer);
  const auto make = reinterpret_cast<newfunc>(PyType_GetSlot(type, Py_tp_new));
  Ref object(make(type, Ref(PyTuple_New(0)).get(), nullptr));
  if (!object) return {};
  const Memory& block = *reinterpret_cast<Memory*>(memory.get());
  Pointer& pointer = *reinterpret_cast<Pointer*>(object.get());
  pointer.address = block.start;
  pointer.device = block.device;
  Py_DecRef(std::exchange(pointer.memory, memory.Release()));
  return object;
}

}  // namespace tarn::cupy
