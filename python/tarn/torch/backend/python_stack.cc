#include "python_stack.h"

#include <bit>
#include <string_view>

#if defined(Py_GIL_DISABLED) || PY_MINOR_VERSION > 14
#define TARN_KNOWS_FRAMES 0
#else
#define TARN_KNOWS_FRAMES 1
#define Py_BUILD_CORE
#if PY_MINOR_VERSION == 10
#include <frameobject.h>
#elif PY_MINOR_VERSION < 14
#include <internal/pycore_frame.h>
#else
#include <internal/pycore_interpframe.h>
#endif
#undef Py_BUILD_CORE
#endif

namespace tarn::pytorch {
namespace {

struct RunningFrame {
  const void* identity;
  PyCodeObject* code;
  int offset;          // Of its instruction, in bytes.
  const void* locals;  // Its arguments come first.
};

// Calls `visit` with each frame, innermost first, for as long as it returns true.
template <typename Visit>
void ForEachFrame([[maybe_unused]] Visit visit) {
  [[maybe_unused]] const PyThreadState* const thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return;
#if TARN_KNOWS_FRAMES && PY_MINOR_VERSION == 10
  for (const PyFrameObject* frame = thread->frame; frame != nullptr; frame = frame->f_back) {
    if (!visit(RunningFrame{frame, frame->f_code, frame->f_lasti * 2, frame->f_localsplus})) return;
  }
#elif TARN_KNOWS_FRAMES
#if PY_MINOR_VERSION < 13
  _PyInterpreterFrame* frame = thread->cframe->current_frame;
#else
  _PyInterpreterFrame* frame = thread->current_frame;
#endif
  for (; frame != nullptr; frame = frame->previous) {
    if (_PyFrame_IsIncomplete(frame)) continue;
#if PY_MINOR_VERSION < 13
    PyCodeObject* const code = frame->f_code;
#else
    PyCodeObject* const code = _PyFrame_GetCode(frame);
#endif
    const int offset = _PyInterpreterFrame_LASTI(frame) * 2;
    if (!visit(RunningFrame{frame, code, offset, frame->localsplus})) return;
  }
#endif
}

// Its bytes if each is a character, and otherwise nothing.
std::string_view Latin1(PyObject* text) {
  if (PyUnicode_KIND(text) != PyUnicode_1BYTE_KIND) return {};
  return {static_cast<const char*>(PyUnicode_DATA(text)),
          static_cast<size_t>(PyUnicode_GET_LENGTH(text))};
}

// Neither method lets a closure capture `self`, which would move it out of the first local.
ModuleFrame ModuleOf(const RunningFrame& frame) {
  const std::string_view function = Latin1(frame.code->co_name);
  const bool is_called = function == "_wrapped_call_impl";
  if (!is_called && (function != "_apply" ||
                     !Latin1(frame.code->co_filename).ends_with("torch/nn/modules/module.py"))) {
    return {};
  }
#if TARN_KNOWS_FRAMES && PY_MINOR_VERSION >= 14
  return {PyStackRef_AsPyObjectBorrow(*static_cast<const _PyStackRef*>(frame.locals)), is_called};
#else
  return {*static_cast<PyObject* const*>(frame.locals), is_called};
#endif
}

// Python's own encoders allocate, which needs the GIL.
std::string Utf8(PyObject* text) {
  std::string bytes;
  for (Py_ssize_t index = 0; index < PyUnicode_GET_LENGTH(text); ++index) {
    Py_UCS4 point = PyUnicode_READ_CHAR(text, index);
    if (Py_UNICODE_IS_SURROGATE(point)) point = 0xFFFD;
    const int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    bytes += static_cast<char>((more == 0 ? 0 : 0xFF80 >> more) | point >> (6 * more));
    for (int rest = more - 1; rest >= 0; --rest) {
      bytes += static_cast<char>(0x80 | (point >> (6 * rest) & 0x3F));
    }
  }
  return bytes;
}

}  // namespace

uint64_t HashPythonStack() {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  uint64_t hash = 0;
  // A notebook's cells reuse the addresses of their code, but each has a file name of its own.
  ForEachFrame([&](const RunningFrame& frame) {
    const PyCodeObject* const code = frame.code;
    const uint64_t offset = frame.offset;
    const uint64_t place = reinterpret_cast<uintptr_t>(code) ^ std::rotl(offset, 47);
    const uint64_t file = reinterpret_cast<uintptr_t>(code->co_filename) + code->co_firstlineno;
    hash = (std::rotl(hash, 29) ^ (place + file * kOdd)) * kOdd;
    return true;
  });
  return hash;
}

std::vector<PythonFrame> ReadPythonStack() {
  std::vector<PythonFrame> frames;
  ForEachFrame([&](const RunningFrame& frame) {
    frames.push_back({Utf8(frame.code->co_filename), Utf8(frame.code->co_name),
                      PyCode_Addr2Line(frame.code, frame.offset)});
    return true;
  });
  return frames;
}

const void* InnermostFrame() {
  const void* innermost = nullptr;
  ForEachFrame([&](const RunningFrame& frame) {
    innermost = frame.identity;
    return false;
  });
  return innermost;
}

ModuleFrame InnermostModule(const void* until) {
  ModuleFrame found;
  ForEachFrame([&](const RunningFrame& frame) {
    if (frame.identity == until) return false;
    found = ModuleOf(frame);
    return found.module == nullptr;
  });
  return found;
}

std::vector<PyObject*> ReadModuleStack() {
  std::vector<PyObject*> modules;
  ForEachFrame([&](const RunningFrame& frame) {
    if (PyObject* const module = ModuleOf(frame).module) modules.push_back(module);
    return true;
  });
  return modules;
}

}  // namespace tarn::pytorch
