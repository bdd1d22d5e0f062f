// A stand-in for libcuda.so.1 that does nothing but load, or fail to.
#include <string_view>

#define FAKE_EXPORT extern "C" __attribute__((visibility("default")))

namespace {

constexpr int kNotFound = 500;
constexpr int kNotSupported = 801;

int driver_version = 0;
int init_result = 0;
std::string_view missing_name;

int Init(unsigned /*flags*/) { return init_result; }

int GetErrorString(int /*error*/, const char** text) {
  *text = "the fake's reason";
  return 0;
}

int Unsupported() { return kNotSupported; }

}  // namespace

FAKE_EXPORT void FakeCudaSet(int version, int result_of_init, const char* missing) {
  driver_version = version;
  init_result = result_of_init;
  missing_name = missing;
}

FAKE_EXPORT int cuDriverGetVersion(int* version) {
  *version = driver_version;
  return 0;
}

FAKE_EXPORT int cuGetProcAddress_v2(const char* name, void** address, int version,
                                    unsigned long long /*flags*/, int* /*found*/) {
  const std::string_view wanted = name;
  if (version > driver_version || wanted == missing_name) return kNotFound;
  *address = reinterpret_cast<void*>(&Unsupported);
  if (wanted == "cuInit") *address = reinterpret_cast<void*>(&Init);
  if (wanted == "cuGetErrorString") *address = reinterpret_cast<void*>(&GetErrorString);
  return 0;
}
