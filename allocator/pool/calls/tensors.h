// A framework's tensors: those in the caches' tables, and those that another allocator placed.
#ifndef TARN_ALLOCATOR_POOL_CALLS_TENSORS_H_
#define TARN_ALLOCATOR_POOL_CALLS_TENSORS_H_

#include <atomic>
#include <optional>
#include <unordered_map>
#include <vector>

#include "allocator/order/tensor_word.h"
#include "allocator/pool/calls/shared_state.h"
#include "allocator/profile/tensor_history.h"

namespace tarn {

// tarn/tensors.h has the contracts. A cache counts its own tensors, however they are freed.
// Thread-safe, and calls no driver.
class Tensors {
 public:
  using SiteHook = uint32_t (*)();

  // What a new one needs.
  struct Shape {
    Bytes size;
    TensorWord word;
  };

  // Memory of another allocator's.
  struct Segment {
    DeviceId device{};
    Bytes size;
  };

  explicit Tensors(SharedState& state) : state_(state) {}

  TensorCounts& CountsOn(DeviceId device) { return state_.pools.TensorCountsOn(device); }
  TensorHistory& history() { return history_; }
  void SetSiteHook(SiteHook hook) { site_hook_.store(hook); }

  // It may call the site hook.
  [[gnu::always_inline]] Shape ShapeOf(Bytes requested, DeviceId device) {
    if (device == kHost || requested > kLargestRequest) [[unlikely]]
      return {requested, {}};
    const Bytes size = RoundUp(requested, kAlignment);
    const SiteHook hook = site_hook_.load(std::memory_order_acquire);
    const SiteId site = CountsOn(device).IsNegligible(requested) ? kUntraced
                        : hook != nullptr                        ? SiteId{hook()}
                                                                 : SiteId();
    return {size, {site, size - requested}};
  }

  // Gives a new one its note, and tells the history.
  void NoteAllocated(Address start, const Note& note);
  void Record(TensorEvent::Kind kind, Tensor tensor);

  // Of two at one address, it gives the later.
  std::optional<Tensor> Find(Address start);
  std::vector<Tensor> List();

  // A new tensor replaces any at its address, and a new segment resizes any.
  void AddForeign(Tensor tensor);
  bool RemoveForeign(Address start);
  void AddSegment(Address start, Segment segment);
  std::optional<Segment> RemoveSegment(Address start);
  // Removes both kinds from a device whose last context has ended.
  void ForgetForeign(DeviceId device);

  // The tensors in a pool's memory do not count while it is shut. Its pause mutex is held.
  void FollowPause(Pool& pool);

  // No other call may be in progress.
  void CheckInvariants();

 private:
  std::vector<Tensor> ListForeign();
  void SetPaused(Address foreign, bool is_paused);

  SharedState& state_;
  std::atomic<SiteHook> site_hook_{nullptr};
  TensorHistory history_;

  // These lie inside one of Tarn's blocks or outside its memory, so no cache's table can have them.
  Mutex mutex_;
  std::unordered_map<uint64_t, Tensor> foreign_ TARN_GUARDED_BY(mutex_);
  std::unordered_map<uint64_t, Segment> segments_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_TENSORS_H_
