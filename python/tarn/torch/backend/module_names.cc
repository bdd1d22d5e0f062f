#include "module_names.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "python_reference.h"

namespace tarn::pytorch {
namespace {

// Where DistributedDataParallel, torch.compile, FSDP and checkpointing keep what they wrap. These
// are left out, so that a module has one name with them and without.
constexpr std::array<std::string_view, 4> kWrapped = {"module", "_orig_mod", "_fsdp_wrapped_module",
                                                      "_checkpoint_wrapped_module"};

struct Child {
  std::string attribute;
  Reference module;
};

std::vector<Child> ChildrenOf(PyObject* module) {
  std::vector<Child> children;
  const Reference attributes = Hold(PyObject_GenericGetDict(module, nullptr));
  PyObject* const modules =
      attributes ? PyDict_GetItemString(attributes.get(), "_modules") : nullptr;
  PyObject* key = nullptr;
  PyObject* child = nullptr;
  for (Py_ssize_t at = 0; modules != nullptr && PyDict_Next(modules, &at, &key, &child) != 0;) {
    const char* const attribute = child != Py_None ? PyUnicode_AsUTF8(key) : nullptr;
    if (attribute != nullptr) children.push_back({attribute, Hold(Py_NewRef(child))});
  }
  return children;
}

bool IsOnlyWrapped(const std::vector<Child>& children) {
  return children.size() == 1 && std::ranges::count(kWrapped, children.front().attribute) != 0;
}

std::string ClassOf(PyObject* module) {
  Reference inner = Hold(Py_NewRef(module));
  // Each kind of wrapper may hold another.
  for (size_t depth = 0; depth < kWrapped.size(); ++depth) {
    std::vector<Child> children = ChildrenOf(inner.get());
    if (IsOnlyWrapped(children)) inner = std::move(children.front().module);
  }
  return Py_TYPE(inner.get())->tp_name;
}

// It needs no GIL for an object that the caller keeps alive.
PyObject* Referent(PyObject* weak) { return reinterpret_cast<PyWeakReference*>(weak)->wr_object; }

}  // namespace

const std::string* ModuleNames::Of(ModuleFrame frame, MayLearn may_learn) {
  const Entry entry = Find(frame.module);
  const bool is_settled = frame.is_called ? entry.has_run : entry.name != nullptr;
  if (is_settled || may_learn == MayLearn::kNo) return entry.name;
  Learn();
  return state_.WithLock([&](State& state) -> const std::string* {
    const auto found = state.modules.find(frame.module);
    if (found == state.modules.end()) return nullptr;
    found->second.has_run = frame.is_called;
    return found->second.name;
  });
}

ModuleNames::Entry ModuleNames::Find(PyObject* module) {
  return state_.WithLock([&](State& state) {
    const auto found = state.modules.find(module);
    const bool is_known = found != state.modules.end() && Referent(found->second.weak) == module;
    return is_known ? found->second : Entry();
  });
}

const std::string* ModuleNames::Intern(std::string name) {
  return state_.WithLock([&](State& state) { return &*state.names.insert(std::move(name)).first; });
}

void ModuleNames::Learn() {
  const std::vector<PyObject*> stack = ReadModuleStack();
  const PyGILState_STATE gil = PyGILState_Ensure();
  const std::string* caller_name = nullptr;
  PyObject* caller = nullptr;
  for (PyObject* const module : stack | std::views::reverse) {
    if (caller_name != nullptr && Find(module).name == nullptr) {
      NameChildren(caller, *caller_name, nullptr);
    }
    if (Find(module).name == nullptr) {
      const std::string type = ClassOf(module);
      if (caller_name == nullptr) {
        // A whole model renames the parts that were used before it was put together.
        std::set<PyObject*> named;
        Name(module, type, &named);
      } else {
        // A GraphModule that is no child is what torch.compile made of its caller's own code.
        Name(module, type == "GraphModule" ? *caller_name : *caller_name + '.' + type, nullptr);
      }
    }
    caller = module;
    caller_name = Find(module).name;
  }
  ForgetDead();
  PyErr_Clear();
  PyGILState_Release(gil);
}

void ModuleNames::Name(PyObject* module, const std::string& name, std::set<PyObject*>* kept) {
  if (kept != nullptr ? !kept->insert(module).second : Find(module).name != nullptr) return;
  const Entry entry{PyWeakref_NewRef(module, nullptr), Intern(name)};
  if (entry.weak == nullptr) return PyErr_Clear();
  const Reference replaced = Hold(state_.WithLock(
      [&](State& state) { return std::exchange(state.modules[module], entry).weak; }));
  NameChildren(module, name, kept);
}

void ModuleNames::NameChildren(PyObject* module, const std::string& name,
                               std::set<PyObject*>* kept) {
  const std::vector<Child> children = ChildrenOf(module);
  for (const Child& child : children) {
    Name(child.module.get(), IsOnlyWrapped(children) ? name : name + '.' + child.attribute, kept);
  }
}

// A program may make a module for each step, as with nn.CrossEntropyLoss()(logits, labels).
void ModuleNames::ForgetDead() {
  std::vector<Reference> dead;
  state_.WithLock([&](State& state) {
    if (state.modules.size() < state.next_sweep) return;
    for (auto entry = state.modules.begin(); entry != state.modules.end();) {
      if (Referent(entry->second.weak) == entry->first) {
        ++entry;
        continue;
      }
      dead.push_back(Hold(entry->second.weak));
      entry = state.modules.erase(entry);
    }
    state.next_sweep = 2 * state.modules.size();
  });
}

}  // namespace tarn::pytorch
