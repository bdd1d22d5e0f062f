// How far the work of one stream, or of a whole context, has got.
#ifndef TARN_ALLOCATOR_ORDER_TIMELINE_H_
#define TARN_ALLOCATOR_ORDER_TIMELINE_H_

#include <array>
#include <atomic>
#include <optional>

#include "allocator/base/atomic_max.h"
#include "allocator/driver/driver.h"
#include "allocator/heap/block.h"

namespace tarn {

class Timeline;

inline constexpr Epoch kEveryEpoch{UINT64_MAX};

// All the work that was queued before `epoch` closed.
struct Ticket {
  Timeline* timeline = nullptr;
  Epoch epoch = kSettled;

  // As of the timeline's last poll.
  bool done() const;
};

// A free is stamped with the open epoch. A fence closes that epoch and then records an event, so
// the event's completion covers every free stamped with it or an earlier one.
//
// Invariant: completed() <= fenced() < open(), and none ever falls, until Abandon.
// Thread-safe and lock-free.
class Timeline {
 public:
  Timeline(Driver& driver, const Context& context, StreamId stream)
      : stream_(stream), driver_(driver), context_(context) {}
  ~Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  const Context& context() const { return context_; }
  // For reports: kNoStream for a context, and kGraphs for a graph.
  StreamId stream() const { return stream_.load(std::memory_order_relaxed); }
  void set_stream(StreamId stream) { stream_.store(stream, std::memory_order_relaxed); }

  Epoch open() const { return Epoch{open_.load()}; }
  Epoch fenced() const { return fenced_.load(); }
  Epoch completed() const { return completed_.load(); }
  // The latest epoch that is complete on every stream of the context, and not just on this one.
  Epoch completed_everywhere() const { return everywhere_.load(); }
  // Whether every ticket is done.
  bool idle() const { return static_cast<uint64_t>(completed()) + 1 == open_.load(); }

  // The ticket is done only after a later fence or Complete.
  Ticket Close() { return {this, Epoch{open_.fetch_add(1)}}; }
  Ticket LastClosed() { return {this, Epoch{open_.load() - 1}}; }

  // For bytes of `epoch` that leave the stream's cache: closes the epoch, and asks for its fence.
  Ticket TicketFor(Epoch epoch) {
    if (epoch == open()) Close();
    if (epoch > fenced()) RequestFence(epoch);
    return {this, epoch};
  }

  // Closes the open epoch and fences it on `stream`, which is this timeline's, or without one on
  // the whole context. If that fails the ticket is still good, and a fence stays due.
  struct Fenced {
    Ticket ticket;
    Code code;
  };
  Fenced Fence(std::optional<StreamHandle> stream);

  // Only a call that was given the stream's handle may fence it. Others ask, and the next does.
  void RequestFence(Epoch epoch) { RaiseTo(requested_, epoch); }
  // The same, with a barrier after the work of the closed `epoch`. Two addresses of one page are
  // coherent only between kernels that do not overlap, so one comes between their uses.
  void RequestBarrier(Epoch epoch) { RaiseTo(barrier_requested_, epoch); }
  bool fence_due() const { return requested_.load() > fenced_.load() || barrier_due(); }

  // Has `stream`, which is another's, wait on the device for the latest fence. Gives its epoch.
  Code QueueWaitOn(StreamHandle stream, Epoch& awaited);
  // Orders the latest fences of all timelines.
  uint64_t fence_number() const { return fence_number_.load(std::memory_order_relaxed); }

  // Raises completed() as far as the events allow. Fails only with a sticky error.
  Code Poll();

  // For a closed epoch that is known to be complete on the whole context.
  void Complete(Epoch epoch) {
    CompleteHere(epoch);
    RaiseTo(everywhere_, epoch);
  }

  // A held timeline stands for a graph, which can be launched again at any time. Nothing that is
  // stamped after Hold completes before Release.
  void Hold() { held_.store(true); }
  void Release() {
    Complete(Close().epoch);
    held_.store(false);
  }
  bool held() const { return held_.load(); }

  // The context has ended, and its events with it. Every ticket, present or future, is done.
  void Abandon();
  bool abandoned() const { return completed() == kEveryEpoch; }

 private:
  // Invariant: once `event` completes, `epoch` has. Recording it again only delays that.
  struct Slot {
    std::atomic<Epoch> epoch{kSettled};
    std::atomic<EventHandle> event{};
    std::atomic<bool> recording{false};
  };
  static constexpr unsigned kLevels = 12;
  static constexpr unsigned kSlotsPerLevel = 4;
  static constexpr unsigned kSlots = kLevels * kSlotsPerLevel;

  void CompleteHere(Epoch epoch) {
    RaiseTo(barred_, epoch);
    RaiseTo(fenced_, epoch);
    RaiseTo(completed_, epoch);
  }
  bool barrier_due() const { return barrier_requested_.load() > barred_.load(); }
  Slot* Claim();
  Code Record(Slot& slot, std::optional<StreamHandle> stream);

  std::atomic<uint64_t> open_{1};
  std::atomic<Epoch> requested_{kSettled};
  std::atomic<Epoch> fenced_{kSettled};
  std::atomic<Epoch> barrier_requested_{kSettled};
  std::atomic<Epoch> barred_{kSettled};  // No later kernel can overlap the work up to this.
  std::atomic<Epoch> completed_{kSettled};
  std::atomic<Epoch> everywhere_{kSettled};
  std::atomic<uint64_t> fences_{0};
  std::atomic<uint64_t> fence_number_{0};
  std::atomic<Epoch> full_at_{kEveryEpoch};  // A value of completed() at which no slot was spare.
  std::atomic<bool> held_{false};
  std::atomic<StreamId> stream_;
  Driver& driver_;
  const Context context_;
  std::array<Slot, kSlots> slots_;
};

inline bool Ticket::done() const { return epoch <= timeline->completed(); }

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_TIMELINE_H_
