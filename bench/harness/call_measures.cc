#include "bench/harness/call_measures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <latch>
#include <random>
#include <span>
#include <vector>

#include "bench/harness/trial.h"

namespace tarn::bench {
namespace {

using namespace std::chrono_literals;
using trace::Action;

constexpr Duration kBatchTime = 4ms;
constexpr Duration kLongestFill = 4s;

// The requests of one stream, whose slots are `live` from `first_slot` on.
class Churn {
 public:
  Churn(size_t live, uint32_t first_slot, uint16_t stream)
      : sizes_(live), first_slot_(first_slot), stream_(stream), random_(stream) {}

  std::span<const trace::Event> Fill(size_t first, size_t count) {
    events_.clear();
    for (size_t i = first; i < std::min(first + count, sizes_.size()); ++i) Allocate(i);
    return events_;
  }
  std::span<const trace::Event> Replace(size_t count) {
    events_.clear();
    while (events_.size() < 2 * count) {
      const size_t victim = random_() % sizes_.size();
      Add(victim, Action::kFree);
      Allocate(victim);
    }
    return events_;
  }
  std::span<const trace::Event> Empty() {
    events_.clear();
    for (size_t i = 0; i < sizes_.size(); ++i) Add(i, Action::kFree);
    return events_;
  }

 private:
  void Allocate(size_t index) {
    const double doublings = std::uniform_real_distribution(0.0, 6.0)(random_);
    sizes_[index] = Bytes(static_cast<uint64_t>(256 * std::exp2(doublings)));
    Add(index, Action::kAllocate);
  }
  void Add(size_t index, Action action) {
    events_.push_back({sizes_[index], static_cast<uint32_t>(first_slot_ + index), stream_, action});
  }

  std::vector<Bytes> sizes_;
  const uint32_t first_slot_;
  const uint16_t stream_;
  std::mt19937 random_;
  std::vector<trace::Event> events_;
};

// Plays `make(count)`, doubling the count until that takes kBatchTime, which also warms the
// allocator up. Returns that count.
template <typename Make>
size_t WarmUp(Device& device, Trial& trial, Make make) {
  // The first calls go to the driver, and would pass for a whole batch.
  for (int i = 0; i < 4; ++i) trial.Play(make(4));
  for (size_t count = 4;; count *= 2) {
    const std::span<const trace::Event> events = make(count);
    const Duration start = device.Now();
    trial.PlayScattered(events);
    if (device.Now() - start >= kBatchTime) return count;
  }
}

// The median over five batches.
template <typename Make>
double NanosecondsPerEvent(Device& device, Trial& trial, Make make) {
  const size_t count = WarmUp(device, trial, make);
  std::array<double, 5> times{};
  for (double& time : times) {
    const std::span<const trace::Event> events = make(count);
    const Duration start = device.Now();
    trial.PlayScattered(events);
    time = static_cast<double>((device.Now() - start).count()) / events.size();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

Figures MeasurePair(Device& device, const PeerFactory& factory, Bytes size) {
  const Workload shape{.slots = 1, .streams = 1};
  Trial trial(device, factory, shape);
  std::vector<trace::Event> events;
  const auto pairs = [&](size_t count) {
    while (events.size() < 2 * count) {
      events.insert(events.end(), {{size, 0, 0, Action::kAllocate}, {size, 0, 0, Action::kFree}});
    }
    return std::span<const trace::Event>(events).first(2 * count);
  };
  return {{"ns_per_pair", 2 * NanosecondsPerEvent(device, trial, pairs)}};
}

Figures MeasureRandom(Device& device, const PeerFactory& factory, size_t live) {
  constexpr size_t kBatch = 1000;
  const Workload shape{.slots = live, .streams = 1};
  Trial trial(device, factory, shape);
  Churn churn(live, 0, 0);
  const Duration deadline = device.Now() + kLongestFill;
  for (size_t filled = 0; filled < live; filled += kBatch) {
    if (device.Now() > deadline) return {};
    trial.Play(churn.Fill(filled, kBatch));
  }
  const auto replace = [&](size_t count) { return churn.Replace(count); };
  // Long enough to break up the orderly heap that filling leaves.
  const Duration aged = device.Now() + std::min<Duration>(500ms, live * 1us);
  while (device.Now() < aged) trial.Play(replace(kBatch));
  return {{"ns_per_event", NanosecondsPerEvent(device, trial, replace)}};
}

Figures MeasureThreads(Device& device, const PeerFactory& factory, size_t threads) {
  constexpr size_t kLive = 64;
  constexpr size_t kSlots = 2 * kLive;  // So that no two threads write to one cache line.
  constexpr Duration kLength = 40ms;
  const Workload shape{.slots = threads * kSlots, .streams = threads};
  Trial trial(device, factory, shape);
  std::latch ready(static_cast<ptrdiff_t>(threads));
  const auto run = [&](uint16_t stream) {
    ready.arrive_and_wait();
    device.AdoptThread();
    Churn churn(kLive, stream * kSlots, stream);
    // A round that ends with no block live can be played again, so the time has no dice in it.
    std::vector<trace::Event> round;
    const auto append = [&](auto events) {
      round.insert(round.end(), events.begin(), events.end());
    };
    append(churn.Fill(0, kLive));
    append(churn.Replace(500));
    append(churn.Empty());
    const auto play = [&] {
      const Duration start = device.Now();
      double events = 0;
      for (; device.Now() - start < kLength; events += round.size()) trial.Play(round);
      return events / std::chrono::duration<double, std::micro>(device.Now() - start).count();
    };
    // Others are still at work before and after the stretch that counts.
    play();
    const double rate = play();
    play();
    return rate;
  };
  std::vector<std::future<double>> rates(threads);
  for (uint16_t stream = 0; auto& rate : rates)
    rate = std::async(std::launch::async, run, stream++);
  double total = 0;
  for (auto& rate : rates) total += rate.get();
  return {{"events_per_us", total}};
}

}  // namespace tarn::bench
