// Where every byte and microsecond went. docs/profiling.md describes what it records.
#ifndef TARN_ALLOCATOR_PROFILE_PROFILER_H_
#define TARN_ALLOCATOR_PROFILE_PROFILER_H_

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/driver/driver.h"
#include "allocator/profile/frame_hook.h"
#include "allocator/profile/observer.h"
#include "allocator/profile/options.h"
#include "allocator/profile/span.h"
#include "allocator/profile/stats.h"

namespace tarn {

class Catalog;
class History;

// Never zero, and never reused.
enum class ScopeId : uint64_t {};

// Thread-safe. Nothing here waits for the program's work, or breaks a capture.
class Profiler final : public Observer {
 public:
  using Span = tarn::Span;

  // A file or a library that cannot be opened is reported on standard error, and left out.
  Profiler(Driver& driver, const ProfileOptions& options);
  ~Profiler() override;

  CallStart StartAllocate() override;
  CallStart StartFree() override;
  void OnAllocate(CallStart start, const BlockInfo& block) override;
  void OnFree(CallStart start, const BlockInfo& block, StreamId stream) override;
  void OnPoolCreated(PoolId pool, DeviceId device, std::string_view name) override;
  void OnPoolEvent(const PoolEvent& event) override;
  void OnPause(const PauseEvent& event) override;
  std::string OnOutOfMemory(const FailedRequest& request, const MemoryMap& map) override;
  void OnContextLost(uint64_t context_id) override;
  std::string TagOf(Label label) override;

  // Memory.

  // The history, while it is all that watches. A call may then tell it directly, in half the
  // instructions.
  History* history_alone() const { return history_alone_.load(std::memory_order_relaxed); }

  Catalog& catalog();

  // A scope tags and counts what the calling thread allocates until any thread closes it.
  ScopeId OpenScope(std::string_view name);
  Result<ScopeStats> ReadScope(ScopeId scope);
  Status CloseScope(ScopeId scope);
  // An empty hook removes it. A call in progress on another thread may still use the last one.
  enum class HookUse : uint8_t { kAlways, kWhileRecording };
  void SetFrameHook(FrameHook hook, HookUse use = HookUse::kAlways);

  // Time.

  void SetTiming(TimingLevel level);
  bool Times(profile::Activity activity) const;
  bool times_zeroing() const { return Times(profile::Activity::kZero); }
  // If not, BeginOp would give null, so the caller need not look up the stream.
  bool Wants(profile::Activity activity) const;

  // Covers what is queued on the stream until End, which the same thread calls. `stream` is empty
  // while it is capturing. The span may be null.
  Result<std::unique_ptr<Span>> BeginOp(const std::optional<StreamInCall>& stream,
                                        const OpDescriptor& op);
  // This times the work at any level.
  Result<std::unique_ptr<Span>> BeginZeroing(const StreamInCall& stream, Bytes size);
  Status End(std::unique_ptr<Span> span);

  // Runs `wait`, which blocks the host. For as long as that leaves a stream of one of the thread's
  // open ops with nothing to do, the stream counts as waiting.
  Status WaitOnHost(profile::HostWaitKind kind, DeviceId device, StreamId stream,
                    const std::function<Status()>& wait);

  void Step();
  void Name(const StreamInCall& stream, std::string_view name);

  // It takes no lock that is held over a driver call. Empty for a stream that has no name.
  std::string NameOf(DeviceId device, StreamId stream);

  // Profiles that start and stop while the program runs. One file is written at a time.

  // `describe` runs once events are being recorded. It tells of the pools and blocks that exist.
  Status Start(std::string_view file, const std::function<void()>& describe);
  void NoteOlderBlock(const BlockInfo& block);
  // Completes the file, whether Start or the options named it.
  Status Stop();

  // Results. They cover the device work that has finished.

  // The names and times of the streams that have any. The counters are zero. The host times of a
  // stream in `device_of` are in one row, whatever memory its calls were for.
  std::vector<StreamStats> Streams(const std::map<StreamId, DeviceId>& device_of = {});
  std::vector<OpStats> Ops();
  bool keeps_history() const;
  // Brings the file of `profile=` up to date.
  Status Flush();
  // Writes the history that is in memory.
  Status Save(std::string_view file);
  // Completes the file and turns timing off, while the driver still works.
  void Finish();

 private:
  struct Parts;

  History& MakeHistory(Bytes journal);
  void Activate(History* history);
  // Times ops for as long as the file is written, unless the program has chosen a level.
  void TimeForFile();
  Status CloseFile(History& history);
  Label LabelWithStack(Label label);
  void DescribeDevice(DeviceId device);
  // Returns how many spans are unfinished.
  uint64_t Collect();
  void UpdateWatching() TARN_REQUIRES(mutex_);
  TimingLevel level() const { return level_.load(std::memory_order_relaxed); }

  const std::unique_ptr<Parts> parts_;
  std::atomic<TimingLevel> level_{TimingLevel::kOff};
  std::atomic<History*> history_alone_{nullptr};
  std::atomic<const FrameHook*> hook_{nullptr};  // The chosen one, while it is in use.
  std::atomic<uint64_t> described_devices_{0};
  std::atomic<bool> finished_{false};

  Mutex file_mutex_;         // Held while a file starts or stops, and taken first.
  uint64_t started_at_ = 0;  // In ticks, for Start's `describe`.

  Mutex mutex_;
  bool times_for_file_ TARN_GUARDED_BY(mutex_) = false;
  const FrameHook* chosen_hook_ TARN_GUARDED_BY(mutex_) = nullptr;
  HookUse hook_use_ TARN_GUARDED_BY(mutex_) = HookUse::kAlways;
  std::atomic<uint64_t> open_scopes_{0};  // Changed under the mutex.
  uint64_t steps_ TARN_GUARDED_BY(mutex_) = 0;
  std::vector<std::unique_ptr<FrameHook>> hooks_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_PROFILER_H_
