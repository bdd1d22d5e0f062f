// One thread's latest allocations and frees.
#ifndef TARN_ALLOCATOR_PROFILE_EVENT_RING_H_
#define TARN_ALLOCATOR_PROFILE_EVENT_RING_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>

#include "allocator/base/label.h"
#include "allocator/base/processor.h"
#include "allocator/base/units.h"

namespace tarn {

struct BlockEvent {
  enum class Kind : uint32_t { kAllocate, kFree };
  static constexpr uint64_t kNotTimed = UINT64_MAX;

  uint64_t ticks;
  uint64_t duration;  // In ticks.
  uint64_t address;
  uint64_t size;
  StreamId stream;
  Label label;
  uint32_t pool;
  uint32_t thread;
  uint32_t device;
  Kind kind;
};

// One thread adds, with no lock and no read-modify-write, over the oldest event. Any thread reads.
// Events are numbered from 0.
class EventRing {
 public:
  explicit EventRing(Bytes size)
      : capacity_(std::bit_floor(size.count() / sizeof(Slot))),
        slots_(std::make_unique<Slot[]>(capacity_)) {}

  // Returns how many have been added.
  [[gnu::always_inline]] uint64_t Add(const BlockEvent& event) {
    const uint64_t number = added_.load(std::memory_order_relaxed);
    Slot& slot = slots_[number & (capacity_ - 1)];
    // The caller's next lock waits for these stores, so their line had better be in the cache.
    processor::PrefetchToWrite(slots_[(number + kAhead) & (capacity_ - 1)]);
    // A reader that sees any of these words also sees that the slot's last event is too old.
    // A bit_cast here would copy through the stack, with stalls that cost more than all the rest.
    auto* word = slot.words.data();
    const auto put = [&](auto... values) {
      (word++->store(static_cast<uint64_t>(values), std::memory_order_release), ...);
    };
    put(event.ticks, event.duration, event.address, event.size, event.stream, event.label,
        event.pool | uint64_t{event.thread} << 32,
        event.device | static_cast<uint64_t>(event.kind) << 32);
    added_.store(number + 1, std::memory_order_release);
    return number + 1;
  }

  uint64_t capacity() const { return capacity_; }
  uint64_t added() const { return added_.load(std::memory_order_acquire); }

  // Copies events [first, first + count) to `out`. Returns how many at the start are not valid,
  // because they have been overwritten or may be at any moment.
  uint64_t Read(uint64_t first, uint64_t count, BlockEvent* out) const {
    for (uint64_t n = 0; n < count; ++n) {
      const Slot& slot = slots_[(first + n) & (capacity_ - 1)];
      Words words;
      for (size_t i = 0; i < words.size(); ++i) {
        words[i] = slot.words[i].load(std::memory_order_acquire);
      }
      out[n] = std::bit_cast<BlockEvent>(words);
    }
    return std::min(count, std::max(Oldest(), first) - first);
  }

  // The number of the oldest event that Read can give.
  uint64_t Oldest() const { return std::max(added() + 1, capacity_) - capacity_; }

 private:
  static constexpr uint64_t kAhead = 8;

  using Words = std::array<uint64_t, sizeof(BlockEvent) / sizeof(uint64_t)>;
  struct alignas(sizeof(Words)) Slot {
    std::array<std::atomic<uint64_t>, std::tuple_size_v<Words>> words;
  };

  const uint64_t capacity_;
  const std::unique_ptr<Slot[]> slots_;
  std::atomic<uint64_t> added_{0};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_EVENT_RING_H_
