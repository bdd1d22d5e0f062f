// One cold allocator, and passes over one workload.
#ifndef TARN_BENCH_HARNESS_TRIAL_H_
#define TARN_BENCH_HARNESS_TRIAL_H_

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "bench/harness/device.h"
#include "bench/harness/peer.h"
#include "bench/harness/workload.h"

namespace tarn::bench {

class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A failed call throws OutOfMemory or std::runtime_error. Either way, destroying the trial leaves
// the device as it was found.
class Trial {
 public:
  // Creates the streams, then holds all free memory but `room`, then starts the allocator.
  Trial(Device& device, const PeerFactory& factory, const Workload& workload,
        Bytes room = Bytes::Max());
  ~Trial();
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // Makes the calls of `events`, and `after(event, block, stream)` after each.
  template <typename After>
  void Play(std::span<const trace::Event> events, After after) {
    Peer& peer = *peer_;
    Block* const blocks = blocks_.data();
    const cudaStream_t* const streams = stream_handles_.data();
    for (const trace::Event& event : events) {
      auto& [block, size] = blocks[event.slot];
      size = event.size.count();
      cudaStream_t stream = streams[event.stream];
      const cudaError_t error = event.action == trace::Action::kAllocate
                                    ? peer.Allocate(&block, size, stream)
                                    : peer.Free(std::exchange(block, nullptr), size, stream);
      if (error != cudaSuccess) [[unlikely]] {
        Fail(event, error);
      }
      after(event, block, stream);
    }
  }
  void Play(std::span<const trace::Event> events) {
    Play(events, [](const trace::Event&, void*, cudaStream_t) {});
  }

  // The same, fetching slots ahead, so that the cache misses in it are the allocator's own.
  void PlayScattered(std::span<const trace::Event> events) {
    constexpr ptrdiff_t kAhead = 16;
    Play(events, [&](const trace::Event& event, void*, cudaStream_t) {
      if (&events.back() - &event >= kAhead) __builtin_prefetch(&blocks_[(&event)[kAhead].slot]);
    });
  }

  // For a call of the peer's that the trial did not make.
  void Require(cudaError_t error, const char* doing);

  // Destroys a stream without waiting for it, and then creates the one that takes its place.
  void ReplaceStream(size_t index);

  // Frees what a whole pass leaves live, and waits for the device.
  void EndPass();

  // Just before the allocator started.
  Bytes free_at_start() const { return free_at_start_; }
  Peer& peer() { return *peer_; }
  cudaStream_t stream(size_t index) const { return stream_handles_.at(index); }

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, std::function<void(T*)>>;

  struct Block {
    void* start = nullptr;  // Null unless it is live.
    size_t size = 0;
  };

  [[noreturn]] void Fail(const trace::Event& event, cudaError_t error);

  Device& device_;
  const Workload& workload_;
  std::vector<Owned<std::remove_pointer_t<cudaStream_t>>> streams_;
  std::vector<cudaStream_t> stream_handles_;
  Owned<void> held_;
  Bytes free_at_start_;
  std::unique_ptr<Peer> peer_;
  std::vector<Block> blocks_;  // By slot.
};

}  // namespace tarn::bench

#endif  // TARN_BENCH_HARNESS_TRIAL_H_
