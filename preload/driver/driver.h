// The driver's own functions, past the hooks.
#ifndef TARN_PRELOAD_DRIVER_DRIVER_H_
#define TARN_PRELOAD_DRIVER_DRIVER_H_

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "preload/driver/entry_points.h"

namespace tarn::preload {

using Dlsym = void* (*)(void*, const char*);

// The C library's. It can be asked for before any constructor has run.
Dlsym RealDlsym();

class DriverSymbol {
 public:
  explicit constexpr DriverSymbol(const char* name) : name_(name) {}

  const char* name() const { return name_; }
  // Null while the driver is not loaded, or if it is too old to have the symbol.
  void* address() { return Find(RTLD_NOLOAD); }

 protected:
  void* Find(int dlopen_flags);

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};
};

template <typename Pointer>
class DriverFunction;

template <typename... Parameters>
class DriverFunction<CUresult (*)(Parameters...)> : public DriverSymbol {
 public:
  using DriverSymbol::DriverSymbol;

  CUresult operator()(Parameters... arguments) {
    // This loads the driver if need be, since a library may export stubs that would have.
    const auto function = reinterpret_cast<CUresult (*)(Parameters...)>(Find(0));
    return function != nullptr ? function(arguments...) : CUDA_ERROR_NOT_FOUND;
  }
};

// In those without _ptsz, stream 0 is the legacy stream.
namespace driver {
#define TARN_DEFINE(symbol, name, version, Type) \
  inline constinit DriverFunction<Type> symbol("cu" #symbol);
TARN_HOOKED_CALLS(TARN_DEFINE)
TARN_RETRIED_CALLS(TARN_DEFINE)
TARN_UNHOOKED_CALLS(TARN_DEFINE)
#undef TARN_DEFINE
}  // namespace driver

// A look-up takes the loader's lock, which a thread in a library's constructor holds while it calls
// CUDA. So this comes before any driver call under a lock of ours.
void FindAllDriverSymbols();

// Nothing if the context has ended. A primary context gets a new id each time that it starts.
std::optional<uint64_t> IdOf(CUcontext context);

// Null if there is none.
inline CUcontext CurrentContext() {
  CUcontext context = nullptr;
  return driver::CtxGetCurrent(&context) == CUDA_SUCCESS ? context : nullptr;
}

// Runs `call`, which returns a CUresult, with `context` current.
template <typename Call>
CUresult WithContext(CUcontext context, Call call) {
  if (context == CurrentContext()) return call();
  const CUresult pushed = driver::CtxPushCurrent_v2(context);
  if (pushed != CUDA_SUCCESS) return pushed;
  const CUresult result = call();
  driver::CtxPopCurrent_v2(&context);
  return result;
}

int DeviceCount();
bool PrimaryIsActive(CUdevice device);
// Null unless it is active.
CUcontext PrimaryOf(CUdevice device);

// While it lasts, the driver refuses the calling thread nothing because of a capture.
class RelaxedMode {
 public:
  RelaxedMode() { driver::ThreadExchangeStreamCaptureMode(&earlier_); }
  ~RelaxedMode() { driver::ThreadExchangeStreamCaptureMode(&earlier_); }
  RelaxedMode(const RelaxedMode&) = delete;
  RelaxedMode& operator=(const RelaxedMode&) = delete;

  CUstreamCaptureMode earlier() const { return earlier_; }

 private:
  CUstreamCaptureMode earlier_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_DRIVER_DRIVER_H_
