#include "allocator/api/process.h"

#include <fmt/format.h>
#include <pthread.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <new>
#include <thread>

#include "allocator/driver/cuda/cuda_driver.h"
#include "allocator/live/publisher.h"
#include "allocator/live/trimmer.h"

namespace tarn::api {
namespace {

enum class Phase : uint8_t { kUnused, kInUse, kEnding, kForked };

constinit std::atomic<Phase> phase{Phase::kUnused};
constinit Mutex start_mutex;
// It is never destroyed, since static objects free their blocks after `main`.
constinit std::atomic<Allocator*> started{nullptr};
// Nor are these. Each is null unless the options ask for it.
constinit std::atomic<live::Publisher*> publisher{nullptr};
constinit std::atomic<live::Trimmer*> trimmer{nullptr};

// How long the end of the process, or of a context, waits for other threads, and they for it.
constexpr std::chrono::seconds kPatience(2);
constinit thread_local bool is_ending_the_process = false;
constinit std::atomic<std::chrono::steady_clock::time_point> ending_began{};

Options& Configured() TARN_REQUIRES(start_mutex) {
  static Options& options = *new Options();
  return options;
}

void StartTrimmer(Allocator& allocator) TARN_REQUIRES(start_mutex) {
  try {
    if (trimmer.load() == nullptr)
      trimmer.store(new live::Trimmer(allocator, live::Folder::UsualPath()));
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "tarn: idle memory will go back only at a trim: %s\n", error.what());
  }
}

void StartThreads(Allocator& allocator) TARN_REQUIRES(start_mutex) {
  const Options& options = allocator.options();
  if (options.live.trims() || options.overflow) StartTrimmer(allocator);
  try {
    if (options.live.publish == PublishPolicy::kOn) {
      publisher.store(new live::Publisher(allocator, live::Folder::UsualPath()));
    }
  } catch (const std::exception&) {
    return;  // The program runs as usual, and is not listed.
  }
}

// Registered after the driver has started, so it runs before the driver's own exit handlers.
void BeforeDriverEnds() {
  if (phase.load() != Phase::kInUse) return;
  is_ending_the_process = true;
  ending_began.store(std::chrono::steady_clock::now());
  phase.store(Phase::kEnding);
  the_allocator.store(nullptr);
  Allocator& allocator = *started.load();
  allocator.handlers().AddInterrupt({[](int, void*) {
    return static_cast<int>(!is_ending_the_process ||
                            std::chrono::steady_clock::now() > ending_began.load() + kPatience);
  }});
  if (live::Trimmer* const running = trimmer.load()) running->Stop(kPatience);
  if (live::Publisher* const running = publisher.load()) running->Stop(kPatience);
  CallInFlight::AwaitOtherThreads(ending_began.load() + kPatience);
  (void)allocator.CheckGuards();  // It prints what it finds.
  allocator.profiler().Finish();
  allocator.StopSharing();
}

// Mapped pages outlive a device reset, so Tarn has to release them. The driver calls this with its
// own locks held, for which another thread may be waiting with one of Tarn's.
void OnContextEnd() {
  if (the_allocator.load() == nullptr) return;
  Run("the end of a context", [] {
    std::packaged_task<void()> refresh([] {
      const CallInFlight in_flight;
      // The program cannot keep this thread away from the context, as it does its own.
      if (live::Trimmer* const running = trimmer.load()) running->AwaitPass(kPatience / 2);
      if (Allocator* const allocator = the_allocator.load()) allocator->Refresh();
    });
    const std::future<void> done = refresh.get_future();
    std::thread(std::move(refresh)).detach();
    done.wait_for(kPatience);
    return Status();
  });
}

// A library's destructor runs after those of the program's static objects.
[[gnu::destructor]] void ReportLeaks() {
  if (Allocator* const allocator = EndingAllocator()) {
    (void)std::fputs(allocator->LeakReport().c_str(), stderr);
  }
}

// The child has the parent's locks, perhaps held, and a driver that it cannot use.
[[gnu::constructor]] void WatchForks() {
  pthread_atfork(nullptr, nullptr, [] {
    if (phase.load() != Phase::kUnused) phase.store(Phase::kForked);
    the_allocator.store(nullptr);
  });
}

Status CheckPhase() {
  if (phase.load() == Phase::kEnding) return {Code::kDeinitialized, "the process is ending"};
  if (phase.load() != Phase::kForked) return {};
  return {Code::kNotInitialized, "CUDA cannot be used in a child forked after its first use"};
}

// An array has no destructor, so it still works while a thread or the process is ending.
thread_local std::array<char, 4096> last_error;

cudaError_t SetLastError(const char* function, Code code, std::string_view message) noexcept {
  (void)std::snprintf(last_error.data(), last_error.size(), "%s: %.*s", function,
                      static_cast<int>(message.size()), message.data());
  return static_cast<cudaError_t>(code);
}

}  // namespace

constinit std::atomic<Allocator*> the_allocator{nullptr};

Result<bool> StartAllocator() {
  Phase unused = Phase::kUnused;
  phase.compare_exchange_strong(unused, Phase::kInUse);
  TARN_RETURN_IF_ERROR(CheckPhase());
  const Guard guard(start_mutex);
  if (started.load() == nullptr) {
    const char* const text = std::getenv("TARN_OPTIONS");  // NOLINT(concurrency-mt-unsafe)
    const Result<Options> options = ParseOptions(text != nullptr ? text : "", Configured());
    if (!options.ok()) {
      return Status(options.status().code(),
                    fmt::format("TARN_OPTIONS: {}", options.status().message()));
    }
    DeviceInfo info;
    // This starts the driver, if there is one.
    const bool has_device = TheDriver().GetDeviceInfo(DeviceId{0}, info) == Code::kOk;
    started.store(new Allocator(TheDriver(), *options));
    if (has_device) StartThreads(*started.load());
    the_allocator.store(started.load());
    (void)std::atexit(BeforeDriverEnds);
  }
  return true;
}

Allocator* EndingAllocator() { return phase.load() == Phase::kEnding ? started.load() : nullptr; }

void ExpectOverflow(Allocator& allocator) {
  const Guard guard(start_mutex);
  if (phase.load() == Phase::kInUse) StartTrimmer(allocator);
}

std::vector<live::MemorySample> MemorySamples() {
  live::Publisher* const running = publisher.load();
  return running != nullptr ? running->Samples() : std::vector<live::MemorySample>();
}

Driver& TheDriver() {
  static Driver& driver = *new CudaDriver("libcuda.so.1", OnContextEnd);
  return driver;
}

Status Configure(std::string_view options) {
  TARN_RETURN_IF_ERROR(CheckPhase());
  const Guard guard(start_mutex);
  TARN_TRY(parsed, ParseOptions(options, Configured()));
  if (started.load() != nullptr) {
    return {Code::kNotPermitted, "options must be set before any other call to Tarn"};
  }
  Configured() = *parsed;
  return {};
}

cudaError_t Fail(const char* function, const Status& status) noexcept {
  // A thread that was left running is better ended here than sent on with an error, which it may
  // treat as fatal, or into a CUDA runtime that is shutting down. But `exit` may be joining it.
  const bool is_from_ending =
      status.code() == Code::kDeinitialized || status.code() == Code::kTimeout;
  if (is_from_ending && phase.load() == Phase::kEnding && !is_ending_the_process) {
    std::this_thread::sleep_until(ending_began.load() + kPatience * 2);
  }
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
