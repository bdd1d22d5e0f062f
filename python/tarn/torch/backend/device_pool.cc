#include "device_pool.h"

#include <algorithm>

#include "stream.h"

namespace tarn::pytorch {

DevicePool::DevicePool(DeviceIndex device, double fraction) : device_(device) {
  SetFraction(fraction);
}

tarnPool_t DevicePool::OpenOnce() {
  return state_.withLock([&](State& state) {
    tarnPool_t pool = pool_.load();
    if (pool != nullptr) return pool;
    Check(tarnGetDefaultPool(&pool, device_));
    Check(tarnTensorAddPool(pool));
    state.budget.option = Read(pool).limit_bytes;
    state.budget.share = Share(state.fraction);
    if (state.fraction < 1) Check(ApplyLimits(pool, state));
    pool_.store(pool);
    return pool;
  });
}

tarnPool_t DevicePool::Segments(State& state) const {
  if (state.segments == nullptr) {
    const std::string name = c10::str("torch-private-", static_cast<int>(device_));
    Check(tarnPoolCreateNamed(&state.segments, name.c_str(), device_, "backing=whole"));
    Check(tarnTensorAddPool(state.segments));
  }
  return state.segments;
}

tarnStats DevicePool::Read(tarnPool_t pool) {
  tarnStats stats{};
  if (pool != nullptr) Check(tarnPoolGetStats(pool, &stats));
  return stats;
}

Budget DevicePool::budget() const {
  return state_.withLock([](const State& state) { return state.budget; });
}

int64_t DevicePool::WaitingBytes() const {
  return static_cast<int64_t>(Read().pending_bytes + Sum(RegionPools()).pending_bytes);
}

// They count as one segment, under an address that no other has.
void DevicePool::ReportNativeSegments(int64_t reserved) const {
  state_.withLock([&](const State& state) {
    const uint64_t supplied = Read(state.segments).reserved_bytes + state.budget.foreign;
    const int64_t own = reserved - state.region_segments - static_cast<int64_t>(supplied);
    (void)tarnTensorAddSegment(this, std::max<int64_t>(0, own), device_);
  });
}

void DevicePool::CountRetry() const {
  const tarnTensor request{.device = device_};
  Check(tarnTensorRecord(tarnTensorRetried, &request, {}));
}

void DevicePool::ResetPeaks() const {
  Check(tarnTensorResetPeaks(device_));
  if (const tarnPool_t pool = pool_.load()) Check(tarnPoolResetPeaks(pool));
}

void DevicePool::SetFraction(double fraction) {
  TORCH_CHECK(0 <= fraction && fraction <= 1, "the fraction is ", fraction, ", not from 0 to 1");
  state_.withLock([&](State& state) {
    state.fraction = fraction;
    if (const tarnPool_t pool = pool_.load()) {
      state.budget.share = Share(fraction);
      Check(ApplyLimits(pool, state));
    }
  });
}

double DevicePool::fraction() const {
  return state_.withLock([](const State& state) { return state.fraction; });
}

uint64_t DevicePool::Share(double fraction) const {
  if (fraction == 1) return Budget::kNone;
  cudaDeviceProp properties;
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device_));
  return static_cast<uint64_t>(fraction * static_cast<double>(properties.totalGlobalMem));
}

template <typename Change>
void DevicePool::Rebudget(Change change) {
  const tarnPool_t pool = Open();
  state_.withLock([&](State& state) {
    change(state);
    state.budget.segments = Read(state.segments).reserved_bytes;
    state.budget.regions = Sum(state.regions).reserved_bytes;
    // A limit holds even if its trim fails.
    if (state.budget.for_tarn() != Budget::kNone) (void)ApplyLimits(pool, state);
  });
}

cudaError_t DevicePool::ApplyLimits(tarnPool_t pool, const State& state) const {
  const Budget& budget = state.budget;
  const uint64_t limit = budget.for_tarn();
  const uint64_t aside = budget.segments + budget.regions;
  cudaError_t code = tarnPoolSetLimit(pool, Budget::Less(limit, aside + budget.asked));
  const auto leave_the_rest = [&](tarnPool_t other, uint64_t own) {
    const uint64_t taken = Read(pool).reserved_bytes + aside - std::min(aside, own);
    if (const cudaError_t failure = tarnPoolSetLimit(other, Budget::Less(limit, taken))) {
      code = failure;
    }
  };
  if (state.segments != nullptr) leave_the_rest(state.segments, budget.segments);
  for (const tarnPool_t region : state.regions) leave_the_rest(region, Read(region).reserved_bytes);
  return code;
}

void DevicePool::Refresh() {
  Rebudget([](State&) {});
}

size_t DevicePool::LargestAllocation() {
  const OnDevice on(device_);
  Open();
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  const tarnStats stats = Read();
  const uint64_t most = std::min(stats.limit_bytes, stats.reserved_bytes + free);
  return most - std::min(most, stats.allocated_bytes + stats.graph_bytes);
}

void DevicePool::EnableAccess(DeviceIndex peer) {
  Check(tarnPoolEnableAccess(Open(), peer));
  state_.withLock([&](State& state) {
    Check(tarnPoolEnableAccess(Segments(state), peer));
    for (const auto* const regions : {&state.regions, &state.host_regions}) {
      for (const tarnPool_t region : *regions) Check(tarnPoolEnableAccess(region, peer));
    }
    state.peers.insert(peer);
  });
}

bool DevicePool::HasRoomForSegment(size_t size) {
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return size <= std::min(free, budget().Room(Read(Open()).reserved_bytes));
}

cudaError_t DevicePool::AllocateSegment(void** segment, size_t size, Region* region) {
  const tarnPool_t from = region != nullptr
                              ? Open(*region)
                              : state_.withLock([&](State& state) { return Segments(state); });
  return AllocateAside(size, [&] { return tarnMallocFromPool(segment, size, from); });
}

cudaError_t DevicePool::AllocateAside(size_t size, const std::function<cudaError_t()>& allocate) {
  uint64_t asked = 0;
  Rebudget([&](State& state) {
    asked = std::min(size, state.budget.Room(Read().reserved_bytes));
    state.budget.asked += asked;
  });
  // With no lock, since a shortage calls the backend.
  const cudaError_t code = allocate();
  Rebudget([&](State& state) { state.budget.asked -= asked; });
  return code;
}

bool DevicePool::ReleaseSegments() {
  const uint64_t before = budget().segments;
  const tarnPool_t segments = state_.withLock([](const State& state) { return state.segments; });
  if (before + Read(segments).overflow_reserved_bytes == 0) return false;
  // With no lock, since it waits for the device.
  Check(tarnPoolTrimTo(segments, 0));
  Refresh();
  return budget().segments < before;
}

bool DevicePool::AddForeign(size_t size) {
  bool fits = false;
  Rebudget([&](State& state) {
    Budget& now = state.budget;
    const uint64_t taken =
        Read().reserved_bytes + now.segments + now.regions + now.asked + now.foreign;
    fits = size <= Budget::Less(now.share, taken);
    if (fits) now.foreign += size;
  });
  return fits;
}

void DevicePool::RemoveForeign(size_t size) {
  Rebudget([&](State& state) { state.budget.foreign -= size; });
}

void DevicePool::Empty(Idle idle) {
  ReleaseSegments();
  std::vector<tarnPool_t> pools = RegionPools(idle);
  pools.push_back(pool_.load());
  const tarnStats stats = Sum(pools);
  const uint64_t on_host = idle == Idle::kAll ? stats.overflow_reserved_bytes : 0;
  if (stats.cached_bytes + stats.pending_bytes + stats.graph_bytes + on_host == 0) return;
  // cudaFree waits too, so programs get away with a use that they never recorded.
  const OnDevice on(device_);
  C10_CUDA_CHECK(cudaDeviceSynchronize());
  ReleaseIdle(idle);
}

void DevicePool::ReleaseIdle(Idle idle) {
  const size_t keep = idle == Idle::kAll ? 0 : 1;  // Only a trim to 0 reaches overflow.
  Check(tarnPoolTrimTo(Open(), keep));
  const std::vector<tarnPool_t> regions = RegionPools(idle);
  for (const tarnPool_t region : regions) Check(tarnPoolTrimTo(region, keep));
  if (!regions.empty()) Refresh();
}

}  // namespace tarn::pytorch
