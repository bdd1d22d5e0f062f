// How processes with `share=on` ask each other for idle pages.
#ifndef TARN_ALLOCATOR_LIVE_NEIGHBOURS_H_
#define TARN_ALLOCATOR_LIVE_NEIGHBOURS_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "allocator/live/files/folder.h"
#include "allocator/pool/allocator.h"

namespace tarn::live {

// A process has one empty file for each GPU that it uses, whose name ends in "offered". A neighbour
// asks by renaming it to end in "asked". The owner answers by renaming it back, and so does the
// neighbour once it stops waiting. Nobody holds anything that another would have to wait for.
//
// Thread-safe, but only one thread calls Answer.
class Neighbours {
 public:
  // How long a request waits for them. That is many times what an answer takes, and covers the
  // kernels that may still be using a neighbour's freed memory.
  static constexpr std::chrono::milliseconds kPatience{1000};

  // It is an out-of-memory handler of `allocator` for as long as it exists.
  Neighbours(Allocator& allocator, std::string folder);
  ~Neighbours();
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;

  // Renews the offers for `gpus`. For each that a neighbour has taken up, it calls `release`, which
  // says whether more will come free by itself.
  void Answer(const std::set<DeviceUuid>& gpus,
              const std::function<bool(const DeviceUuid&)>& release);
  // After the last Answer.
  void Withdraw();

 private:
  using Clock = std::chrono::steady_clock;

  OutOfMemoryHandler AsHandler();
  // Returns whether the allocation is worth trying again.
  bool MakeRoom(Bytes size, DeviceId device, int attempt);
  void AskAndWait(const DeviceUuid& gpu, const std::function<bool()>& has_room);
  std::optional<Owner> owner();

  Allocator& allocator_;
  const std::string folder_;
  std::atomic<Clock::time_point> rests_until_{};

  bool has_warned_ = false;  // Only Answer uses it.

  Mutex mutex_;
  std::optional<Owner> owner_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_NEIGHBOURS_H_
