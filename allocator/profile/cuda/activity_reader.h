// Turns CUPTI's activity records into the history's.
#ifndef TARN_ALLOCATOR_PROFILE_CUDA_ACTIVITY_READER_H_
#define TARN_ALLOCATOR_PROFILE_CUDA_ACTIVITY_READER_H_

#include <cupti_activity.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/profile/history.h"
#include "allocator/profile/recent_map.h"
#include "allocator/profile/wait_finder.h"
#include "tarn/adapter.h"

namespace tarn {

// The latest calls that queued or awaited device work, by CUPTI's correlation id. Thread-safe.
class RecentCalls {
 public:
  struct Call {
    int64_t time = 0;
    uint32_t id = 0;
    uint32_t thread = 0;
    uint32_t device = 0;
    const tarnOperator* caller = nullptr;
  };

  void Add(const Call& call) {
    const Guard guard(lock_);
    calls_[call.id % calls_.size()] = call;
  }
  std::optional<Call> Find(uint32_t id) {
    const Guard guard(lock_);
    const Call& call = calls_[id % calls_.size()];
    return call.id == id ? std::optional(call) : std::nullopt;
  }

 private:
  SpinLock lock_;
  // Every CUDA call takes an id, and a record can be a few tenths of a second late.
  std::vector<Call> calls_ TARN_GUARDED_BY(lock_) = std::vector<Call>(size_t{1} << 20);
};

// CUPTI numbers streams in its own way. Thread-safe.
class StreamIds {
 public:
  void Add(uint32_t cupti_id, uint64_t driver_id) {
    const Guard guard(mutex_);
    driver_ids_.Use(cupti_id) = driver_id;
  }
  // A stream whose handle has not been seen gets an id that the driver's will not reach.
  uint64_t Find(uint32_t cupti_id) {
    constexpr uint64_t kUnseen = 1'000'000'000;
    const Guard guard(mutex_);
    const uint64_t* const found = driver_ids_.Find(cupti_id);
    return found != nullptr ? *found : kUnseen + cupti_id;
  }

 private:
  // Far more than a program has at once.
  static constexpr size_t kStreamsKept = size_t{1} << 16;

  Mutex mutex_;
  RecentMap<uint32_t, uint64_t> driver_ids_ TARN_GUARDED_BY(mutex_){kStreamsKept};
};

// Not thread-safe.
class ActivityReader {
 public:
  ActivityReader(History& history, RecentCalls& calls, StreamIds& streams)
      : history_(history), calls_(calls), streams_(streams) {}

  void Read(const CUpti_Activity& activity);
  void AddWaits(WaitFinder::More more);

  uint64_t devices() const { return devices_; }  // That had work, a bit each.

  // Work that had not finished when its record was taken, since the last such call.
  struct Unfinished {
    uint64_t count = 0;
    int64_t first_queued = INT64_MAX;
  };
  Unfinished TakeUnfinished() { return std::exchange(unfinished_, {}); }

 private:
  template <typename Record>
  void AddWork(const Record& record, const profile::OpRecord& op, uint64_t bytes);
  void AddSynchronization(const CUpti_ActivitySynchronization2& record);
  profile::OpRecord KernelOp(const char* symbol);
  profile::OpRecord Op(std::string_view name, profile::Activity activity);
  profile::OpRecord CopyOp(uint8_t kind);
  // The work under its operator's name, with its own as the algorithm.
  profile::OpId OnBehalfOf(const tarnOperator& caller, const profile::OpRecord& work);

  History& history_;
  RecentCalls& calls_;
  StreamIds& streams_;
  WaitFinder waits_;
  std::unordered_map<std::string, profile::OpRecord> kernels_;
  std::map<std::pair<const tarnOperator*, profile::OpId>, profile::OpId> operators_;
  uint64_t devices_ = 0;
  Unfinished unfinished_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CUDA_ACTIVITY_READER_H_
