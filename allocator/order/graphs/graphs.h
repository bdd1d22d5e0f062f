// The graphs that Tarn knows of: which are being captured, and which are gone.
#ifndef TARN_ALLOCATOR_ORDER_GRAPHS_GRAPHS_H_
#define TARN_ALLOCATOR_ORDER_GRAPHS_GRAPHS_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "allocator/base/gate.h"
#include "allocator/base/locks.h"
#include "allocator/order/contexts.h"
#include "allocator/order/graphs/capture.h"

namespace tarn {

// CUDA does not say when a capture ends, and its streams may be gone by then. So a stream of Tarn's
// own, the probe, is forked into each capture, and asked instead. Thread-safe.
class Graphs {
 public:
  // Leave to make context-wide calls, which would break a capture.
  using Permit = Gate::Pass;

  Graphs(Driver& driver, ShardTable& shards) : driver_(driver), shards_(shards) {}
  ~Graphs();
  Graphs(const Graphs&) = delete;
  Graphs& operator=(const Graphs&) = delete;

  // The capture of `stream`, whose `state` is active.
  Result<std::shared_ptr<Capture>> Enter(StreamHandle stream, const CaptureState& state,
                                         const Context& context);
  Arena& ArenaFor(Capture& capture, PoolCaches& pool, const Context& context);

  // The arena that the graphs of `pool` share, if any graph has one.
  std::shared_ptr<Arena> SharedArena(PoolCaches& pool);

  // The captures on `devices` that have not ended.
  std::vector<std::shared_ptr<Capture>> InProgress(DeviceSet devices);

  // Nothing while a capture on `devices` is known, or any is announced.
  std::optional<Permit> TryPermit(DeviceSet devices);
  // The same, with no heed of captures that are not announced.
  std::optional<Permit> TryPermitUnlessAnnounced();
  // Covers the time between the start of a capture and Tarn's first call in it. Announce waits for
  // the permits that are out.
  void Announce() { Add(std::nullopt); }
  [[nodiscard]] bool Retract();
  // As tarnExpectCapture and tarnForgetCapture.
  uint64_t Expect(StreamHandle stream) { return Add(stream); }
  void ForgetExpected(uint64_t token);
  // It may include announcements that have lapsed.
  bool announced() const { return announced_.load(std::memory_order_relaxed) != 0; }
  bool AnyAnnouncedOrInProgress();
  // Leave to touch a stream that `declarer` has used, on which another thread might begin a
  // capture. Nothing if one has announced a capture, unless the calling thread has used the stream
  // since then. No further announcement returns until the permit is gone.
  std::optional<Permit> TryHoldOffCaptures(const Declarer& declarer);
  Declarer CallingThread() const { return {std::this_thread::get_id(), announcements_.load()}; }
  // Whether the calling thread may be in a capture that Tarn has not seen.
  bool CallerMayBeCapturing();

  // Returns the memory of the graphs that are gone. It is cheap when there are none.
  void ReleaseGone();
  void LoseWith(const Context& context);
  void LoseMemoryOf(const PoolCaches& pool);
  bool Uses(const PoolCaches& pool);

 private:
  struct Entry {
    std::shared_ptr<Capture> capture;
    std::shared_ptr<std::atomic<bool>> gone;
    Context context;
    DeviceSet devices;
    std::optional<StreamHandle> probe;  // While the capture is in progress.
  };

  struct Announcement {
    std::thread::id thread;
    uint64_t token = 0;
    std::optional<StreamHandle> stream;  // If it can lapse.
    bool has_begun = false;
  };

  uint64_t Add(std::optional<StreamHandle> stream);
  Result<Entry> Start(StreamHandle stream, const CaptureState& state, const Context& context)
      TARN_REQUIRES(mutex_);
  std::shared_ptr<GraphHold> NewHold(const Context& context) TARN_REQUIRES(mutex_);
  bool LegacyStreamIsBlocked();
  // Drops the announcements that have lapsed.
  bool AnyAnnounced();
  size_t AnnouncedByCaller();
  void NoticeEnds() TARN_REQUIRES(mutex_);
  void End(Entry& entry) TARN_REQUIRES(mutex_);

  Driver& driver_;
  ShardTable& shards_;
  Gate permits_;                      // Never shut.
  std::atomic<size_t> announced_{0};  // The size of announcers_.
  std::atomic<uint64_t> announcements_{0};
  std::atomic<uint64_t> departures_seen_{0};
  std::atomic<bool> may_be_in_progress_{false};

  Mutex mutex_;
  std::map<CaptureId, Entry> entries_ TARN_GUARDED_BY(mutex_);
  std::set<Entry*> in_progress_ TARN_GUARDED_BY(mutex_);  // Those that have a probe.
  std::map<PoolId, std::weak_ptr<Arena>> shared_arenas_ TARN_GUARDED_BY(mutex_);
  std::multimap<uint64_t, StreamHandle> idle_probes_ TARN_GUARDED_BY(mutex_);  // By context.
  std::vector<Announcement> announcers_ TARN_GUARDED_BY(mutex_);
  uint64_t holds_ TARN_GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_GRAPHS_GRAPHS_H_
