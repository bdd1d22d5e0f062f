// Counts the driver's calls, and lets a test interrupt or fail them.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_CALL_LOG_H_
#define TARN_ALLOCATOR_DRIVER_SIM_CALL_LOG_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "allocator/base/locks.h"
#include "allocator/base/status.h"

namespace tarn {

// The methods of Driver that can fail.
enum class DriverCall : uint8_t {
  kCurrentContext,
  kPrimaryContext,
  kGetDeviceInfo,
  kFreeMemory,
  kIdentify,
  kStreamContext,
  kCreateStream,
  kDestroyStream,
  kSynchronizeStream,
  kFill,
  kQueueBarrier,
  kCreateEvent,
  kDestroyEvent,
  kRecordEvent,
  kQueryEvent,
  kElapsedTime,
  kRecordContextEvent,
  kSynchronizeContext,
  kReserveAddresses,
  kReleaseAddresses,
  kCreatePage,
  kReleasePage,
  kMap,
  kGrantAccess,
  kUnmap,
  kAllocatePlain,
  kFreePlain,
  kFreePlainAsync,
  kCreateStreamIn,
  kRead,
  kWrite,
  kGetCapture,
  kNodeDependencies,
  kNotifyWhenGone,
  kJoinCapture,
  kAllocateHost,
  kFreeHost,
  kCanAccessPeer,
  kEnablePeerAccess,
  kExportPlain,
  kImportPlain,
  kCloseImport,
  kQueueWait,
  kIdentifyMapping,
  kExportPage,
  kImportPage,
  kQueueCopy,
  kAllocateHostBuffer,
  kFreeHostBuffer,
};

// Thread-safe. Hooks run on the calling thread with no lock held, so they may block or call the
// driver. An empty function removes a hook.
class CallLog {
 public:
  using Hook = std::function<void()>;

  // Failed calls count too.
  uint64_t Count(DriverCall call) const;
  uint64_t Total() const;

  void Before(DriverCall call, Hook hook);
  // Runs in every Sleep, and over and over while a synchronisation is stuck behind a hold.
  void OnWait(Hook hook);

  // The `n`th call from now, counting from 1, returns `code` and does nothing. With `only`, other
  // methods do not count. Replaces an earlier failure that has not happened yet.
  void FailNth(uint64_t n, Code code, std::optional<DriverCall> only = std::nullopt);
  // Returns whether there was a failure that had not happened yet.
  bool CancelFailure();
  // Asks `judge` before every call, which fails with any answer but kOk. Set it before any thread
  // uses the driver.
  void FailIf(std::function<Code(DriverCall)> judge) { judge_ = std::move(judge); }

 private:
  friend class SimDriver;

  static constexpr size_t kCalls = static_cast<size_t>(DriverCall::kFreeHostBuffer) + 1;
  static constexpr size_t kWaitHook = kCalls;

  struct Failure {
    uint64_t calls_left;
    Code code;
    std::optional<DriverCall> only;
  };

  // Anything but kOk is an injected failure.
  Code Enter(DriverCall call);
  void Waiting() { RunHook(kWaitHook); }

  void SetHook(size_t index, Hook hook);
  void RunHook(size_t index);

  std::array<std::atomic<uint64_t>, kCalls> counts_{};
  std::atomic<bool> scripted_{false};  // Spares the lock where no hook or failure was ever set.
  std::function<Code(DriverCall)> judge_;
  Mutex mutex_;
  std::array<std::shared_ptr<const Hook>, kCalls + 1> hooks_ TARN_GUARDED_BY(mutex_);
  std::optional<Failure> failure_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_SIM_CALL_LOG_H_
