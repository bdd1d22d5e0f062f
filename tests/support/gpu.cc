#include "tests/support/gpu.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string_view>

namespace tarn::test_support {
namespace {

constexpr int kCuda13 = 13000;

std::optional<std::string> AskDriver() {
  // Never closed: the driver starts threads that outlive this call.
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return dlerror();

  const auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto get_version = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDriverGetVersion"));
  const auto get_count = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  if (init == nullptr || get_version == nullptr || get_count == nullptr) {
    return "libcuda.so.1 is not an NVIDIA driver";
  }
  if (const int error = init(0); error != 0) return "cuInit returned " + std::to_string(error);
  if (int version = 0; get_version(&version) != 0 || version < kCuda13) {
    return "CUDA 13 needs NVIDIA driver 580 or later";
  }
  if (int count = 0; get_count(&count) != 0 || count == 0) return "the driver sees no device";
  return std::nullopt;
}

}  // namespace

const std::optional<std::string>& WhyNoGpu() {
  static const std::optional<std::string> reason = AskDriver();
  return reason;
}

bool GpuRequired() {
  const char* value = std::getenv("TARN_REQUIRE_GPU");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace tarn::test_support
