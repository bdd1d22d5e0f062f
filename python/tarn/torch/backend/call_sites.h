// Chooses the Python lines that stand for an allocation.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_CALL_SITES_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_CALL_SITES_H_

#include <c10/util/flat_hash_map.h>
#include <tarn/tensors.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "python_stack.h"
#include "spin_locked.h"

namespace tarn::pytorch {

// A site has the innermost frame outside PyTorch, and then the nearest frames of the program's own
// files, which the many of a model library would otherwise crowd out. A library's file is named
// without the folder that it is installed in. It has no frames in a thread that runs no Python.
class CallSites {
 public:
  // Beginnings of file names.
  struct Folders {
    std::vector<std::string> hidden;
    std::vector<std::string> libraries;
  };

  explicit CallSites(Folders folders) : folders_(std::move(folders)) {}

  // The calling thread's.
  tarnSite Here();
  // It gives 0 if Tarn has ended.
  static tarnSite Create(const std::vector<std::string>& frames);

  // Afterwards no thread reads its stack, which the interpreter frees as it ends.
  void Stop();
  bool is_stopped() const { return is_stopped_.load(std::memory_order_relaxed); }
  // For any other reading of this thread's stack. It gives an empty value after Stop.
  template <typename Read>
  auto ReadStack(Read read) {
    return state_.WithLock([&](State&) { return is_stopped() ? decltype(read())() : read(); });
  }

 private:
  struct State {
    ska::flat_hash_map<uint64_t, tarnSite> by_stack;  // A cache, which spares reading the stack.
  };

  tarnSite Learn(uint64_t hash, State& state) const;
  std::vector<std::string> Choose(std::vector<PythonFrame> stack) const;

  const Folders folders_;
  std::atomic<bool> is_stopped_ = false;  // Set under the lock.
  SpinLocked<State> state_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_CALL_SITES_H_
