// Loads CUPTI and finds its functions.
#ifndef TARN_ALLOCATOR_PROFILE_CUDA_CUPTI_LIBRARY_H_
#define TARN_ALLOCATOR_PROFILE_CUDA_CUPTI_LIBRARY_H_

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_result.h>
#include <dlfcn.h>

#include <string>
#include <string_view>

#include "allocator/base/status.h"

#define TARN_CUPTI_FUNCTIONS(X)              \
  X(ActivityEnable)                          \
  X(ActivityEnableCudaEventDeviceTimestamps) \
  X(ActivityFlushAll)                        \
  X(ActivityFlushPeriod)                     \
  X(ActivityGetNextRecord)                   \
  X(ActivityGetNumDroppedRecords)            \
  X(ActivityRegisterCallbacks)               \
  X(ActivityRegisterTimestampCallback)       \
  X(EnableCallback)                          \
  X(GetCallbackName)                         \
  X(GetDeviceId)                             \
  X(GetResultString)                         \
  X(GetStreamIdEx)                           \
  X(Subscribe)

namespace tarn {

struct CuptiLibrary {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is the name being declared.
#define TARN_DECLARE(name) decltype(&cupti##name) name = nullptr;
  TARN_CUPTI_FUNCTIONS(TARN_DECLARE)
#undef TARN_DECLARE

  // The records' layouts are those of CUDA 13.
  Status Load() {
    void* const library = dlopen("libcupti.so.13", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return NotLoaded();
#define TARN_RESOLVE(name)                                                \
  name = reinterpret_cast<decltype(name)>(dlsym(library, "cupti" #name)); \
  if ((name) == nullptr) return NotLoaded();
    TARN_CUPTI_FUNCTIONS(TARN_RESOLVE)
#undef TARN_RESOLVE
    return {};
  }

  Status Check(CUptiResult result) const {
    if (result == CUPTI_SUCCESS) return {};
    const char* text = "an unknown error";
    GetResultString(result, &text);
    return Failure(std::string(text) + ". It needs a GPU, and serves one profiler at a time");
  }

 private:
  static Status Failure(std::string_view why) {
    return {Code::kNotSupported,
            std::string("kernels are not recorded, as CUPTI did not start: ").append(why)};
  }
  static Status NotLoaded() {
    return Failure(std::string(dlerror()) +  // NOLINT(concurrency-mt-unsafe): it is per thread.
                   ". Put the folder of CUDA 13's libcupti.so.13 in LD_LIBRARY_PATH");
  }
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CUDA_CUPTI_LIBRARY_H_
