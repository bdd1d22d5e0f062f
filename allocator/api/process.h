// The process's one allocator, and each thread's last error.
#ifndef TARN_ALLOCATOR_API_PROCESS_H_
#define TARN_ALLOCATOR_API_PROCESS_H_

#include <driver_types.h>

#include <atomic>
#include <exception>
#include <string_view>

#include "allocator/driver/driver.h"
#include "allocator/pool/allocator.h"

namespace tarn::api {

// Null before the first call, after `main` and in a forked child, so that one test on the fast path
// serves for all three.
extern std::atomic<Allocator*> the_allocator;

// For a call that found it null.
Result<Allocator*> StartAllocator();
// The allocator if the process is ending, when calls into the driver can crash; otherwise null.
Allocator* EndingAllocator();

Driver& TheDriver();
Status Configure(std::string_view options);

// Makes `status` the thread's last error.
cudaError_t Fail(const char* function, const Status& status) noexcept;
cudaError_t Fail(const char* function, const std::exception& exception) noexcept;
const char* LastErrorMessage();

// Runs `body()`, which returns a Status, as the C function `function`.
template <typename Body>
[[gnu::always_inline]] inline cudaError_t Run(const char* function, Body body) noexcept {
  try {
    const Status status = body();
    if (status.ok()) [[likely]]
      return cudaSuccess;
    return Fail(function, status);
  } catch (const std::exception& exception) {
    return Fail(function, exception);
  }
}

// The same for `body(Allocator&)`.
template <typename Body>
[[gnu::always_inline]] inline cudaError_t Call(const char* function, Body body) noexcept {
  return Run(function, [&]() -> Status {
    Allocator* allocator = the_allocator.load(std::memory_order_acquire);
    if (allocator == nullptr) [[unlikely]] {
      TARN_TRY(started, StartAllocator());
      allocator = *started;
    }
    return body(*allocator);
  });
}

// The same for a call that gives something back, as static objects do after `main`. By then it
// succeeds with no more than `forget(Allocator&)`.
template <typename Body, typename Forget>
[[gnu::always_inline]] inline cudaError_t Release(const char* function, Body body,
                                                  Forget forget) noexcept {
  return Run(function, [&]() -> Status {
    Allocator* allocator = the_allocator.load(std::memory_order_acquire);
    if (allocator == nullptr) [[unlikely]] {
      Result<Allocator*> started = StartAllocator();
      if (Allocator* const ending = EndingAllocator()) {
        forget(*ending);
        return {};
      }
      if (!started.ok()) return std::move(started).status();
      allocator = *started;
    }
    return body(*allocator);
  });
}

Status NullArgument(std::string_view name);

}  // namespace tarn::api

#endif  // TARN_ALLOCATOR_API_PROCESS_H_
