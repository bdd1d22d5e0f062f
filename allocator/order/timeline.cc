#include "allocator/order/timeline.h"

#include <algorithm>
#include <bit>
#include <span>
#include <thread>
#include <utility>

namespace tarn {

Timeline::~Timeline() {
  for (const Slot& slot : slots_) {
    if (slot.event.load() != EventHandle()) (void)driver_.DestroyEvent(slot.event.load());
  }
}

void Timeline::Abandon() {
  Complete(kEveryEpoch);
  for (Slot& slot : slots_) slot.event.store(EventHandle());
}

Timeline::Fenced Timeline::Fence(std::optional<StreamHandle> stream) {
  const Ticket ticket = Close();
  if (stream && barrier_due() && driver_.QueueBarrier(*stream) == Code::kOk) {
    RaiseTo(barred_, ticket.epoch);
  }
  Slot* const slot = Claim();
  const Code code = Record(*slot, stream);
  if (code == Code::kOk) {
    slot->epoch.store(std::max(slot->epoch.load(), ticket.epoch), std::memory_order_release);
    RaiseTo(fenced_, ticket.epoch);
    static constinit std::atomic<uint64_t> all_fences{0};
    fence_number_.store(++all_fences, std::memory_order_relaxed);
  } else {
    RequestFence(ticket.epoch);
  }
  slot->recording.store(false, std::memory_order_release);
  return {ticket, code};
}

// Takes a slot that has nothing left to tell, or else overwrites one of level k every 2^(k+1)
// fences. So a few events mark the device's place to within a quarter of its lag, however long that
// is, and a free never has to query one.
Timeline::Slot* Timeline::Claim() {
  const uint64_t number = fences_.fetch_add(1, std::memory_order_relaxed) + 1;
  const Epoch done = completed();
  unsigned index = full_at_.load(std::memory_order_relaxed) == done ? kSlots : 0;
  while (index < kSlots && slots_[index].epoch.load() > done) ++index;
  if (index == kSlots) {
    full_at_.store(done, std::memory_order_relaxed);
    const unsigned level = std::min<unsigned>(std::countr_zero(number), kLevels - 1);
    index = level * kSlotsPerLevel + (number >> (level + 1)) % kSlotsPerLevel;
  }
  while (slots_[index].recording.exchange(true, std::memory_order_acquire)) {
    index = (index + 1) % kSlots;
    if (index == 0) std::this_thread::yield();
  }
  return &slots_[index];
}

Code Timeline::Record(Slot& slot, std::optional<StreamHandle> stream) {
  EventHandle event = slot.event.load();
  if (event == EventHandle()) {
    const Code code = driver_.CreateEvent(context_, EventKind::kFence, event);
    if (code != Code::kOk) return code;
    slot.event.store(event);
  }
  return stream ? driver_.RecordEvent(event, *stream) : driver_.RecordContextEvent(context_, event);
}

Code Timeline::QueueWaitOn(StreamHandle stream, Epoch& awaited) {
  awaited = completed();
  const Slot* latest = nullptr;
  for (const Slot& slot : slots_) {
    const Epoch epoch = slot.epoch.load();
    if (epoch <= awaited) continue;
    awaited = epoch;
    latest = &slot;
  }
  return latest != nullptr ? driver_.QueueWait(stream, latest->event.load()) : Code::kOk;
}

Code Timeline::Poll() {
  const Epoch done = completed();
  if (done == fenced()) return Code::kOk;
  std::array<std::pair<Epoch, EventHandle>, kSlots> storage;
  size_t count = 0;
  for (const Slot& slot : slots_) {
    const Epoch epoch = slot.epoch.load();
    if (epoch > done) storage[count++] = {epoch, slot.event.load()};
  }
  std::span unknown(storage.data(), count);
  std::ranges::sort(unknown);
  // The newest first, since a stream whose memory is wanted is often idle; then by halves.
  for (size_t probe = count - 1; !unknown.empty(); probe = unknown.size() / 2) {
    const Code code = driver_.QueryEvent(unknown[probe].second);
    if (code == Code::kOk) {
      CompleteHere(unknown[probe].first);
      unknown = unknown.subspan(probe + 1);
    } else if (code == Code::kNotReady) {
      unknown = unknown.first(probe);
    } else {
      return code;
    }
  }
  return Code::kOk;
}

}  // namespace tarn
