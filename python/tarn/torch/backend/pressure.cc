#include "pressure.h"

#include <Python.h>

#include <utility>

#include "python_reference.h"

namespace tarn::pytorch {
namespace {

constinit thread_local bool is_asking = false;

// An exception that waits for the main thread. The GIL guards it.
struct {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
} postponed;

int RaisePostponed(void*) {
  const auto [type, value, traceback] = std::exchange(postponed, {});
  PyErr_Restore(type, value, traceback);
  return -1;
}

// Takes this thread's exception, which cannot pass through Tarn's handlers.
void Postpone() {
  if (postponed.type != nullptr || Py_AddPendingCall(RaisePostponed, nullptr) != 0) {
    return PyErr_WriteUnraisable(nullptr);
  }
  PyErr_Fetch(&postponed.type, &postponed.value, &postponed.traceback);
}

// It takes the null result of a call that failed, and passes it on.
template <typename... Arguments>
Reference CallMethod(const Reference& object, const char* name, const char* format,
                     Arguments... arguments) {
  return Hold(object ? PyObject_CallMethod(object.get(), name, format, arguments...) : nullptr);
}

// Returns whether memory was freed. The caller holds the GIL.
bool CallPackage(int device, size_t size, bool is_shortage, std::atomic<size_t>& countdown) {
  // Inside a compiled function, torch.compile would try to compile the package's frames too.
  const Reference frames = Hold(PyImport_ImportModule("torch._C._dynamo.eval_frame"));
  const Reference compiler = CallMethod(frames, "set_eval_frame", "(O)", Py_None);
  const Reference package =
      Hold(compiler ? PyImport_ImportModule("tarn.torch._offload.entry") : nullptr);
  const Reference answer = CallMethod(package, "on_pressure", "iKi", device,
                                      static_cast<unsigned long long>(size), int{is_shortage});
  int has_freed = 0;
  Py_ssize_t interval = 0;
  if (!answer || PyArg_ParseTuple(answer.get(), "pn", &has_freed, &interval) == 0) Postpone();
  countdown.store(interval, std::memory_order_relaxed);
  if (compiler && !CallMethod(frames, "set_eval_frame", "(O)", compiler.get())) Postpone();
  return has_freed != 0;
}

}  // namespace

[[gnu::noinline]] void Pressure::CountDown(uint8_t device, size_t size) noexcept {
  const size_t left = countdowns_[device].load(std::memory_order_relaxed);
  if (size < left) return countdowns_[device].store(left - size, std::memory_order_relaxed);
  Ask(device, size, false);
}

bool Pressure::Ask(uint8_t device, size_t size, bool is_shortage) noexcept {
  if (has_stopped_ || std::exchange(is_asking, true)) return false;
  const PyGILState_STATE state = PyGILState_Ensure();
  const bool has_freed = CallPackage(device, size, is_shortage, countdowns_[device]);
  PyGILState_Release(state);
  is_asking = false;
  return has_freed;
}

}  // namespace tarn::pytorch
