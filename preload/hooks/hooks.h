// The functions that take the place of the driver's.
#ifndef TARN_PRELOAD_HOOKS_HOOKS_H_
#define TARN_PRELOAD_HOOKS_HOOKS_H_

#include <span>
#include <type_traits>

#include "preload/driver/driver.h"

namespace tarn::preload {

namespace hook {
// NOLINTBEGIN(bugprone-macro-parentheses): `symbol` is being declared.
#define TARN_DECLARE(symbol, name, version, Type) \
  std::remove_pointer_t<Type> symbol asm("TarnHook" #symbol);
// NOLINTEND(bugprone-macro-parentheses)
TARN_HOOKED_CALLS(TARN_DECLARE)
TARN_RETRIED_CALLS(TARN_DECLARE)
#undef TARN_DECLARE
}  // namespace hook

// Defines the hooks of a call that has a parameter `stream`, and of its per-thread form. In the
// result, `real` is the driver's function, and `meant` is the stream that this form means.
// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` has its own.
#define TARN_HOOK_BOTH_FORMS(symbol, parameters, ...)                   \
  CUresult hook::symbol parameters {                                    \
    auto& real = driver::symbol;                                        \
    CUstream meant = stream;                                            \
    return __VA_ARGS__;                                                 \
  }                                                                     \
  CUresult hook::symbol##_ptsz parameters {                             \
    auto& real = driver::symbol##_ptsz;                                 \
    CUstream meant = stream != nullptr ? stream : CU_STREAM_PER_THREAD; \
    return __VA_ARGS__;                                                 \
  }                                                                     \
  static_assert(true)
// NOLINTEND(bugprone-macro-parentheses)

struct Hook {
  DriverSymbol* real;
  void* replacement;  // What this library exports under the driver's name.
  const char* name;   // These two are as cuGetProcAddress takes them.
  int version;
};

// These call nothing but string functions, and work before any constructor has run.
std::span<const Hook> Hooks();
const Hook* HookOfSymbol(const char* symbol);  // Null if it has none.

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_HOOKS_HOOKS_H_
