// A stand-in for libcuda.so.1, with enough of the driver for programs and for libtarn.so. Its
// memory is the host's, and its only work is host functions and fills. It has one device, or two if
// STAND_IN_DEVICES is set. Processes that name one file in STAND_IN_MACHINE share the capacity.
#ifndef TARN_TESTS_PRELOAD_STAND_IN_STAND_IN_H_
#define TARN_TESTS_PRELOAD_STAND_IN_STAND_IN_H_

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

namespace stand_in {
// Set once a host function, and all before it on its stream, have run.
using Done = std::shared_ptr<std::atomic<bool>>;
}  // namespace stand_in

// Handles are never freed, so that a stale one is recognised.
struct CUctx_st {
  CUdevice device = 0;
  uint64_t id = 0;  // 0 once it has ended.
  unsigned flags = 0;
  CUresult sticky = CUDA_SUCCESS;
  std::set<CUcontext> reaches;
  std::vector<stand_in::Done> work;
};

struct CUstream_st {
  CUcontext context = nullptr;
  uint64_t id = 0;
  stand_in::Done last;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id capturer;
};

namespace stand_in {

inline constexpr int kMostDevices = 2;

// Every call holds it, except while it is in AwaitUnlocked.
inline std::mutex the_lock;

int DeviceCount();
CUcontext Current();
// The current context's error, if it has one or there is none.
CUresult CheckContext();
CUstream Resolve(CUstream stream);
void Await(const std::vector<Done>& work);
void AwaitUnlocked(std::vector<Done> work);
// Runs `work` behind the stream's and `after`, which is at once if they have finished.
void Enqueue(CUstream stream, std::vector<Done> after, const std::function<void()>& work);
// For a call that only a thread in relaxed mode may make during a capture.
CUresult CheckCaptures();
std::vector<Done> AllWork();
void EndCapturesOf(CUcontext context);
void FreeMemoryOf(CUcontext context);
// The bytes of the device that this process has, and that all processes which still exist have.
std::atomic<size_t>& Used(CUdevice device);
size_t UsedByAll(CUdevice device);

// `version` is the first in which cuGetProcAddress gives this symbol.
bool Register(const char* symbol, int version, void* function) noexcept;

}  // namespace stand_in

// Defines and exports a function, whose body runs under the lock and succeeds unless it returns.
#define STAND_IN(symbol, version, parameters, ...)                               \
  extern "C" __attribute__((visibility("default"))) CUresult symbol parameters { \
    const std::lock_guard guard(stand_in::the_lock);                             \
    __VA_ARGS__                                                                  \
    return CUDA_SUCCESS;                                                         \
  }                                                                              \
  [[maybe_unused]] static const bool registered_##symbol =                       \
      stand_in::Register(#symbol, version, reinterpret_cast<void*>(&(symbol)))

#define STAND_IN_CHECK(call) \
  if (const CUresult failure = (call)) return failure

#endif  // TARN_TESTS_PRELOAD_STAND_IN_STAND_IN_H_
