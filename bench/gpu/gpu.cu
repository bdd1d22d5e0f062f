#include "bench/gpu/gpu.h"

#include "bench/gpu/check.h"

namespace tarn::bench {
namespace {

// A small grid, so that the kernels of different streams run side by side.
constexpr int kBlocks = 16;
constexpr int kThreads = 256;
constexpr uint64_t kStrideBytes = 4096;

__device__ uint64_t DeviceNanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Writes last, so that a block unmapped while the kernel runs is a fault.
__global__ void WaitAndTouch(char* block, uint64_t size, uint64_t nanoseconds) {
  for (const uint64_t start = DeviceNanoseconds(); DeviceNanoseconds() - start < nanoseconds;) {
  }
  const uint64_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (uint64_t i = thread * kStrideBytes; i < size; i += kStrideBytes * kBlocks * kThreads) {
    block[i] = 1;
  }
}

}  // namespace

Gpu::Gpu() {
  Check(cudaSetDevice(0), "opening the GPU");
  cudaDeviceProp properties{};
  Check(cudaGetDeviceProperties(&properties, 0), "cudaGetDeviceProperties");
  name_ = properties.name;
  const auto create = [](cudaEvent_t& event) {
    Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  };
  create(order_);
  for (cudaEvent_t& event : paces_) create(event);
}

Bytes Gpu::FreeMemory() {
  size_t free = 0;
  size_t total = 0;
  Check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return Bytes(free);
}

void* Gpu::Hold(Bytes size) {
  void* held = nullptr;
  Check(cudaMalloc(&held, size.count()), "holding the rest of the device");
  return held;
}

void Gpu::Release(void* held) { cudaFree(held); }

cudaStream_t Gpu::CreateStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return stream;
}

void Gpu::DestroyStream(cudaStream_t stream) { cudaStreamDestroy(stream); }

void Gpu::Touch(void* block, Bytes size, Duration duration, cudaStream_t stream) {
  uint64_t bytes = size.count();
  uint64_t nanoseconds = duration.count();
  void* arguments[] = {&block, &bytes, &nanoseconds};
  Check(cudaLaunchKernel(WaitAndTouch, kBlocks, kThreads, arguments, 0, stream), "a launch");
}

void Gpu::Zero(void* block, Bytes size, cudaStream_t stream) {
  Check(cudaMemsetAsync(block, 0, size.count(), stream), "cudaMemsetAsync");
}

void Gpu::Order(cudaStream_t earlier, cudaStream_t later) {
  Check(cudaEventRecord(order_, earlier), "cudaEventRecord");
  Check(cudaStreamWaitEvent(later, order_), "cudaStreamWaitEvent");
}

void Gpu::Pace(cudaStream_t stream) {
  cudaEvent_t oldest = paces_[next_pace_++ % paces_.size()];
  Check(cudaEventSynchronize(oldest), "cudaEventSynchronize");
  Check(cudaEventRecord(oldest, stream), "cudaEventRecord");
}

void Gpu::AdoptThread() { Check(cudaSetDevice(0), "cudaSetDevice"); }

void Gpu::Synchronize() { Check(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); }

Duration Gpu::Now() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace tarn::bench
