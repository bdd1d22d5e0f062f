// The process's one allocator, and each thread's last error.
#ifndef TARN_ALLOCATOR_API_PROCESS_H_
#define TARN_ALLOCATOR_API_PROCESS_H_

#include <driver_types.h>

#include <atomic>
#include <exception>
#include <string_view>
#include <vector>

#include "allocator/api/calls_in_flight.h"
#include "allocator/driver/driver.h"
#include "allocator/live/trend.h"
#include "allocator/pool/allocator.h"

namespace tarn::api {

// Null before the first call, after `main` and in a forked child, so that one test on the fast path
// serves for all three.
extern std::atomic<Allocator*> the_allocator;

// For a call that found it null. Gives true, or why no call can be made.
Result<bool> StartAllocator();
// The allocator if the process is ending, when calls into the driver can crash; otherwise null.
Allocator* EndingAllocator();

// Null only before the first call, and in a forked child.
inline Allocator* RunningOrEnding() {
  Allocator* const running = the_allocator.load(std::memory_order_acquire);
  return running != nullptr ? running : EndingAllocator();
}

// Starts the thread that gives idle overflow back to the host, unless it is running.
void ExpectOverflow(Allocator& allocator);

// Empty unless the process publishes its counters.
std::vector<live::MemorySample> MemorySamples();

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

// Runs `body(Allocator&)` as a call in flight, or else `otherwise()` and, if that succeeds with
// true, tries again.
template <typename Body, typename Otherwise>
[[gnu::always_inline]] inline Status WithAllocator(Body& body, Otherwise otherwise) {
  for (;;) {
    {
      const CallInFlight in_flight;
      if (Allocator* const allocator = the_allocator.load(std::memory_order_acquire)) [[likely]]
        return body(*allocator);
    }
    Result<bool> again = otherwise();
    if (!again.ok() || !*again) return std::move(again).status();
  }
}

// As Run, for `body(Allocator&)`.
template <typename Body>
[[gnu::always_inline]] inline cudaError_t Call(const char* function, Body body) noexcept {
  return Run(function, [&] { return WithAllocator(body, StartAllocator); });
}

// The same for a call that gives something back, as static objects do after `main`. By then it
// succeeds with no more than `forget(Allocator&)`.
template <typename Body, typename Forget>
[[gnu::always_inline]] inline cudaError_t Release(const char* function, Body body,
                                                  Forget forget) noexcept {
  return Run(function, [&] {
    return WithAllocator(body, [&]() -> Result<bool> {
      Allocator* const ending = EndingAllocator();
      if (ending == nullptr) return StartAllocator();
      (void)forget(*ending);
      return false;
    });
  });
}

// For a question that makes no driver call, and so can be asked after `main`. It starts nothing.
template <typename Question>
int Ask(const char* function, Question question) {
  Allocator* const allocator = RunningOrEnding();
  int answer = 0;
  Run(function, [&] {
    if (allocator != nullptr) answer = question(*allocator);
    return Status();
  });
  return answer;
}

Status NullArgument(std::string_view name);

// As Call, for `allocate(Allocator&)`, which gives the block for `ptr`.
template <typename Allocate>
[[gnu::always_inline]] inline cudaError_t Malloc(const char* function, void** ptr,
                                                 Allocate allocate) {
  if (ptr != nullptr) *ptr = nullptr;
  return Call(function, [&](Allocator& allocator) -> Status {
    if (ptr == nullptr) return NullArgument("ptr");
    TARN_TRY(block, allocate(allocator));
    *ptr = block->pointer();
    return {};
  });
}

}  // namespace tarn::api

#endif  // TARN_ALLOCATOR_API_PROCESS_H_
