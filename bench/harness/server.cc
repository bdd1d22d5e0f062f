#include "bench/harness/server.h"

#include <chrono>

namespace tarn::bench {
namespace {

// Negative if free memory has risen.
double Fall(Bytes before, Bytes after) {
  return static_cast<double>(before.count()) - static_cast<double>(after.count());
}

}  // namespace

// NOLINTNEXTLINE(bugprone-random-generator-seed): every allocator gets the same requests.
Server::Server(Device& device, const PeerFactory& factory)
    : device_(device), trial_(device, factory, shape_) {
  events_ = {{kModel, kTemporaries + kResultSlots, 0, trace::Action::kAllocate}};
  trial_.Play(events_);
  taken_bytes_ = Fall(trial_.free_at_start(), device.FreeMemory() + kModel);
}

Figures Server::Serve(Duration length) {
  // Another server may have taken memory since the last call.
  const Bytes free = device_.FreeMemory();
  const uint64_t first = served_;
  const Duration start = device_.Now();
  while (device_.Now() - start < length) ServeOne();
  device_.Synchronize();
  const std::chrono::duration<double> time = device_.Now() - start;
  taken_bytes_ += Fall(free, device_.FreeMemory());

  Figures figures = trial_.peer().Counts();
  figures["requests_per_s"] = static_cast<double>(served_ - first) / time.count();
  figures["taken_bytes"] = taken_bytes_;
  return figures;
}

void Server::ServeOne() {
  constexpr uint16_t kStream = 1;
  constexpr Duration kKernel = std::chrono::microseconds(5);
  const auto result = [](uint64_t request, trace::Action action) -> trace::Event {
    return {KiB(4), static_cast<uint32_t>(kTemporaries + request % kResultSlots), kStream, action};
  };
  events_.clear();
  for (uint32_t slot = 0; slot < kTemporaries; ++slot) {
    const Bytes size(256 + random_() % KiB(256).count());
    events_.push_back({size, slot, kStream, trace::Action::kAllocate});
  }
  events_.push_back(result(served_, trace::Action::kAllocate));
  for (uint32_t slot = 0; slot < kTemporaries; ++slot) {
    events_.push_back({events_[slot].size, slot, kStream, trace::Action::kFree});
  }
  if (served_ >= kResultsKept) {
    events_.push_back(result(served_ - kResultsKept, trace::Action::kFree));
  }

  trial_.ReplaceStream(kStream);
  trial_.Play(events_, [&](const trace::Event& event, void* block, cudaStream_t stream) {
    if (event.action == trace::Action::kAllocate) device_.Touch(block, event.size, kKernel, stream);
  });
  device_.Pace(trial_.stream(kStream));
  ++served_;
}

}  // namespace tarn::bench
