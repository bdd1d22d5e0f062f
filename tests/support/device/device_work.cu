#include <algorithm>
#include <cstdlib>

#include "tests/support/device/device_work.h"

namespace tarn::test_support {

struct DeviceWork::Gate {
  volatile uint32_t opened_through;  // Holds are numbered from 1.
  volatile uint32_t timed_out;
};

struct DeviceWork::Tally {
  unsigned long long wrong;
  // Of the first wrong word.
  uint64_t address;
  uint32_t expected;
  uint32_t found;
};

namespace {

constexpr uint64_t kLongestHoldNs = 2'000'000'000;
constexpr size_t kThreads = 256;
// Few enough that the kernels of several streams run side by side.
constexpr size_t kMostBlocks = 64;

// Streams that share a hardware queue stall each other, and the default is eight queues. The
// driver reads this when it starts, so it is set before main.
[[maybe_unused]] const int kQueuesSet = setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);

__device__ uint64_t NowNs() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__device__ size_t FirstItem() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ size_t Stride() { return size_t{gridDim.x} * blockDim.x; }

__device__ uint32_t PatternWord(uint32_t seed, size_t index) {
  return (seed * 0x9e3779b1U) ^ (static_cast<uint32_t>(index) * 0x85ebca6bU + seed);
}

__device__ void CountWrong(DeviceWork::Tally* tally, const void* address, uint32_t expected,
                           uint32_t found) {
  if (atomicAdd(&tally->wrong, 1ULL) != 0) return;
  tally->address = reinterpret_cast<uint64_t>(address);
  tally->expected = expected;
  tally->found = found;
}

__global__ void HoldKernel(DeviceWork::Gate* gate, uint32_t number) {
  const uint64_t start = NowNs();
  while (gate->opened_through < number) {
    if (NowNs() - start > kLongestHoldNs) {
      gate->timed_out = 1;
      __threadfence_system();
      return;
    }
  }
}

__global__ void DelayKernel(uint64_t nanoseconds) {
  const uint64_t start = NowNs();
  while (NowNs() - start < nanoseconds) {
  }
}

__global__ void WriteKernel(uint32_t* words, size_t count, uint32_t seed) {
  for (size_t i = FirstItem(); i < count; i += Stride()) words[i] = PatternWord(seed, i);
}

__global__ void CheckKernel(const uint32_t* words, size_t count, uint32_t seed,
                            DeviceWork::Tally* tally) {
  for (size_t i = FirstItem(); i < count; i += Stride()) {
    const uint32_t found = words[i];
    if (found != PatternWord(seed, i)) CountWrong(tally, words + i, PatternWord(seed, i), found);
  }
}

__global__ void CheckBytesKernel(const uint8_t* bytes, size_t count, uint8_t value,
                                 DeviceWork::Tally* tally) {
  for (size_t i = FirstItem(); i < count; i += Stride()) {
    const uint8_t found = bytes[i];
    if (found != value) CountWrong(tally, bytes + i, value, found);
  }
}

}  // namespace

template <typename... Parameters, typename... Arguments>
void DeviceWork::Launch(void (*kernel)(Parameters...), size_t items, cudaStream_t stream,
                        Arguments... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(std::clamp<size_t>(items / kThreads, 1, kMostBlocks));
  config.blockDim = dim3(std::clamp<size_t>(items, 1, kThreads));
  config.stream = stream;
  Note(cudaLaunchKernelEx(&config, kernel, arguments...));
}

DeviceWork::DeviceWork() {
  Note(cudaSetDevice(0));
  Note(cudaHostAlloc(&gate_, sizeof(Gate), cudaHostAllocMapped));
  Note(cudaMalloc(&tally_, sizeof(Tally)));
  if (first_error_ != cudaSuccess) return;
  gate_->opened_through = 0;
  gate_->timed_out = 0;

  // A memset's size and alignment choose among several of the driver's own kernels.
  constexpr size_t kScratchSize = size_t{8} << 20;
  char* scratch = nullptr;
  Note(cudaMalloc(&scratch, kScratchSize));
  Note(cudaMemset(tally_, 0, sizeof(Tally)));
  Note(cudaMemsetAsync(scratch, 0, kScratchSize, nullptr));
  Note(cudaMemsetAsync(scratch + 1, 0, 1001, nullptr));
  CheckBytes(scratch, 1024, 0, nullptr);
  Write(scratch, 1024, 1, nullptr);
  Check(scratch, 1024, 1, nullptr);
  Delay(std::chrono::microseconds(1), nullptr);
  Launch(HoldKernel, 1, nullptr, gate_, 0U);
  Note(cudaDeviceSynchronize());
  Note(cudaFree(scratch));
}

DeviceWork::~DeviceWork() {
  Go();
  cudaDeviceSynchronize();
  cudaFree(tally_);
  cudaFreeHost(gate_);
}

void DeviceWork::Hold(cudaStream_t stream) { Launch(HoldKernel, 1, stream, gate_, ++holds_); }

void DeviceWork::Go() {
  if (gate_ != nullptr) gate_->opened_through = holds_;
}

bool DeviceWork::HoldTimedOut() const { return gate_ != nullptr && gate_->timed_out != 0; }

void DeviceWork::Delay(std::chrono::microseconds time, cudaStream_t stream) {
  Launch(DelayKernel, 1, stream, static_cast<uint64_t>(std::chrono::nanoseconds(time).count()));
}

void DeviceWork::Write(void* block, size_t size, uint32_t seed, cudaStream_t stream) {
  const size_t count = size / sizeof(uint32_t);
  Launch(WriteKernel, count, stream, static_cast<uint32_t*>(block), count, seed);
}

void DeviceWork::Check(const void* block, size_t size, uint32_t seed, cudaStream_t stream) {
  const size_t count = size / sizeof(uint32_t);
  Launch(CheckKernel, count, stream, static_cast<const uint32_t*>(block), count, seed, tally_);
}

void DeviceWork::CheckBytes(const void* block, size_t size, uint8_t value, cudaStream_t stream) {
  Launch(CheckBytesKernel, size, stream, static_cast<const uint8_t*>(block), size, value, tally_);
}

std::string DeviceWork::Problems() {
  Go();
  Tally tally{};
  Note(cudaDeviceSynchronize());
  Note(cudaMemcpy(&tally, tally_, sizeof(tally), cudaMemcpyDeviceToHost));
  Note(cudaMemset(tally_, 0, sizeof(tally)));
  Note(cudaDeviceSynchronize());

  std::string problems;
  if (const cudaError_t error = first_error_.exchange(cudaSuccess); error != cudaSuccess) {
    problems += std::string("CUDA error: ") + cudaGetErrorString(error) + ". ";
  }
  if (HoldTimedOut()) {
    gate_->timed_out = 0;
    problems += "A hold timed out, so some call waited for a held stream. ";
  }
  if (tally.wrong != 0) {
    problems += std::to_string(tally.wrong) + " wrong words; the first, at address " +
                std::to_string(tally.address) + ", is " + std::to_string(tally.found) +
                " and should be " + std::to_string(tally.expected) + ". ";
  }
  return problems;
}

void DeviceWork::Note(cudaError_t error) {
  cudaError_t none = cudaSuccess;
  first_error_.compare_exchange_strong(none, error);
}

}  // namespace tarn::test_support
