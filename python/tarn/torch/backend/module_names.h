// Names the nn.Module that the calling thread is in.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_MODULE_NAMES_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_MODULE_NAMES_H_

#include <Python.h>
#include <c10/util/flat_hash_map.h>

#include <cstdint>
#include <set>
#include <string>

#include "python_stack.h"
#include "spin_locked.h"

namespace tarn::pytorch {

// Modules are found on the Python stack. Hooks on them would cost microseconds in each call, and
// would change what torch.compile traces.
//
// A name is the class of the outermost module and then the path of attributes, as in
// "Model.layers.3.mlp". It lasts as long as this object. Thread-safe.
class ModuleNames {
 public:
  // Learning a name takes the GIL, which is safe as an operator begins, and not under its locks.
  enum class MayLearn : uint8_t { kNo, kYes };

  // For a frame of this thread. Null if the name is not known yet, and may not be learnt.
  const std::string* Of(ModuleFrame frame, MayLearn may_learn);

  const std::string* Intern(std::string name);

 private:
  struct Entry {
    PyObject* weak = nullptr;  // Tells the module from a later one at its address.
    const std::string* name = nullptr;
    bool has_run = false;  // Until then, the model that it is a part of may be unknown.
  };
  struct State {
    std::set<std::string> names;
    ska::flat_hash_map<PyObject*, Entry> modules;
    size_t next_sweep = 0;
  };

  // `module` is alive. The entry has no name if there is none.
  Entry Find(PyObject* module);

  // Names the modules on this thread's stack, and all inside them. It takes the GIL, but runs no
  // Python code, which torch.compile would intercept.
  void Learn();

  // These need the GIL. The first two rename a module that has a name only if it is not in `kept`,
  // and never if that is null.
  void Name(PyObject* module, const std::string& name, std::set<PyObject*>* kept);
  void NameChildren(PyObject* module, const std::string& name, std::set<PyObject*>* kept);
  void ForgetDead();

  SpinLocked<State> state_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_MODULE_NAMES_H_
