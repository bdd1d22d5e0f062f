#include "preload/driver/driver.h"

namespace tarn::preload {

Dlsym RealDlsym() {
  static constinit std::atomic<void*> real{nullptr};
  // Every x86-64 glibc has this version, and its later one is the same function.
  if (real.load(std::memory_order_relaxed) == nullptr) {
    real.store(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"), std::memory_order_relaxed);
  }
  return reinterpret_cast<Dlsym>(real.load(std::memory_order_relaxed));
}

void* DriverSymbol::Find(int dlopen_flags) {
  if (void* const known = address_.load(std::memory_order_relaxed)) return known;
  // This finds it under whatever path it was loaded. It is never closed, so addresses stay good.
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY | dlopen_flags);
  void* const found = library != nullptr ? RealDlsym()(library, name_) : nullptr;
  dlerror();  // A failure here is not the program's.
  address_.store(found, std::memory_order_relaxed);
  return found;
}

void FindAllDriverSymbols() {
#define TARN_FIND(symbol, ...) driver::symbol.address();
  TARN_HOOKED_CALLS(TARN_FIND)
  TARN_UNHOOKED_CALLS(TARN_FIND)
#undef TARN_FIND
}

std::optional<uint64_t> IdOf(CUcontext context) {
  unsigned long long id = 0;
  if (context == nullptr || driver::CtxGetId(context, &id) != CUDA_SUCCESS) return std::nullopt;
  return id;
}

int DeviceCount() {
  int count = 0;
  driver::DeviceGetCount(&count);
  return count;
}

bool PrimaryIsActive(CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  return driver::DevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

CUcontext PrimaryOf(CUdevice device) {
  const RelaxedMode relaxed;
  CUcontext primary = nullptr;
  if (!PrimaryIsActive(device) ||
      driver::DevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS) {
    return nullptr;
  }
  driver::DevicePrimaryCtxRelease_v2(device);
  return primary;
}

}  // namespace tarn::preload
