#include "bench/harness/trial.h"

#include <algorithm>
#include <cstdio>
#include <string>

namespace tarn::bench {

Trial::Trial(Device& device, const PeerFactory& factory, const Workload& workload, Bytes room)
    : device_(device), workload_(workload), blocks_(workload.slots) {
  for (size_t i = 0; i < workload.streams; ++i) {
    streams_.emplace_back(device.CreateStream(),
                          [&device](cudaStream_t stream) { device.DestroyStream(stream); });
    stream_handles_.push_back(streams_.back().get());
    // The first launch loads the kernel, which takes device memory.
    device.Touch(nullptr, Bytes(), Duration(), stream_handles_.back());
  }
  device.Synchronize();
  if (const Bytes rest = Excess(device.FreeMemory(), room)) {
    held_ = {device.Hold(rest), [&device](void* held) { device.Release(held); }};
  }
  free_at_start_ = device.FreeMemory();
  peer_ = factory();
}

Trial::~Trial() {
  try {
    // With the device idle, any stream may free any block.
    device_.Synchronize();
    // In any other order, a peer that keeps a list of free blocks takes hours over a million.
    std::ranges::sort(blocks_, {}, &Block::start);
    for (const auto& [start, size] : blocks_) {
      if (start != nullptr) peer_->Free(start, size, stream_handles_.front());
    }
    device_.Synchronize();
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "cleaning up after a trial: %s\n", error.what());
  }
}

void Trial::Require(cudaError_t error, const char* doing) {
  if (error != cudaSuccess) throw std::runtime_error(doing + (": " + peer_->Explain(error)));
}

void Trial::ReplaceStream(size_t index) {
  streams_.at(index).reset();
  streams_[index].reset(device_.CreateStream());
  stream_handles_[index] = streams_[index].get();
}

void Trial::EndPass() {
  Play(workload_.closing_frees);
  device_.Synchronize();
}

void Trial::Fail(const trace::Event& event, cudaError_t error) {
  blocks_[event.slot] = {};
  const std::string message = (event.action == trace::Action::kFree ? "freeing " : "allocating ") +
                              std::to_string(event.size.count()) +
                              " bytes: " + peer_->Explain(error);
  if (error == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw std::runtime_error(message);
}

}  // namespace tarn::bench
