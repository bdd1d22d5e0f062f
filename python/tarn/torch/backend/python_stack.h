// Reads the calling thread's Python stack without the GIL.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_PYTHON_STACK_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_PYTHON_STACK_H_

#include <Python.h>

#include <cstdint>
#include <string>
#include <vector>

// PyTorch releases the GIL around an operator. To take it back in each allocation would cost a
// switch interval whenever another thread runs, and could deadlock under an operator's locks. None
// is needed: only a thread itself changes its frames, and they keep their code alive. No
// function here may run while the interpreter is being finalised.
namespace tarn::pytorch {

struct PythonFrame {
  std::string file;
  std::string function;
  int line;
};

// Differs between stacks, and costs a few nanoseconds for each frame.
uint64_t HashPythonStack();

// Innermost first. Empty in a thread that runs no Python, and in a free-threaded interpreter or one
// whose frames have an unknown layout.
std::vector<PythonFrame> ReadPythonStack();

// Differs from that of every other frame that is running. Null in a thread that runs no Python.
const void* InnermostFrame();

// An nn.Module that is being called, or else moved or cast, as by `to`.
struct ModuleFrame {
  PyObject* module = nullptr;
  bool is_called = false;
};

// The search ends at the frame `until`, if it is on the stack. The module is null if none is found.
ModuleFrame InnermostModule(const void* until);

// Innermost first.
std::vector<PyObject*> ReadModuleStack();

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_PYTHON_STACK_H_
