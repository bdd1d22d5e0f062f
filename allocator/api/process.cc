#include "allocator/api/process.h"

#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <new>

#include "allocator/driver/cuda/cuda_driver.h"

namespace tarn::api {
namespace {

constinit Mutex start_mutex;
constinit Options configured TARN_GUARDED_BY(start_mutex);

// An array has no destructor, so it still works while a thread or the process is ending.
thread_local std::array<char, 4096> last_error;

cudaError_t SetLastError(const char* function, Code code, std::string_view message) noexcept {
  (void)std::snprintf(last_error.data(), last_error.size(), "%s: %.*s", function,
                      static_cast<int>(message.size()), message.data());
  return static_cast<cudaError_t>(code);
}

}  // namespace

constinit std::atomic<Allocator*> the_allocator{nullptr};

Result<Allocator*> StartAllocator() {
  const Guard guard(start_mutex);
  if (the_allocator.load() == nullptr) {
    const char* const text = std::getenv("TARN_OPTIONS");  // NOLINT(concurrency-mt-unsafe)
    const Result<Options> options = ParseOptions(text != nullptr ? text : "", configured);
    if (!options.ok()) {
      return Status(options.status().code(),
                    fmt::format("TARN_OPTIONS: {}", options.status().message()));
    }
    the_allocator.store(new Allocator(TheDriver(), *options));
  }
  return the_allocator.load();
}

Driver& TheDriver() {
  static Driver& driver = *new CudaDriver();
  return driver;
}

Status Configure(std::string_view options) {
  const Guard guard(start_mutex);
  TARN_TRY(parsed, ParseOptions(options, configured));
  if (the_allocator.load() != nullptr) {
    return {Code::kNotPermitted, "options must be set before any other call to Tarn"};
  }
  configured = *parsed;
  return {};
}

cudaError_t Fail(const char* function, const Status& status) noexcept {
  return SetLastError(function, status.code(), status.message());
}

cudaError_t Fail(const char* function, const std::exception& exception) noexcept {
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return SetLastError(function, Code::kOutOfMemory, "out of host memory");
  }
  return SetLastError(function, Code::kUnknown, exception.what());
}

const char* LastErrorMessage() { return last_error.data(); }

Status NullArgument(std::string_view name) {
  return {Code::kInvalidValue, fmt::format("'{}' is null", name)};
}

}  // namespace tarn::api
