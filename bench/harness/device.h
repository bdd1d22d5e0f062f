// What the measures need of a device. Tests put a fake in the GPU's place.
#ifndef TARN_BENCH_HARNESS_DEVICE_H_
#define TARN_BENCH_HARNESS_DEVICE_H_

#include <driver_types.h>

#include <chrono>

#include "allocator/base/units.h"

namespace tarn::bench {

using Duration = std::chrono::nanoseconds;

// A method that fails throws std::runtime_error, except those that give something back.
class Device {
 public:
  virtual ~Device() = default;

  virtual Bytes FreeMemory() = 0;
  // One plain allocation.
  virtual void* Hold(Bytes size) = 0;
  virtual void Release(void* held) = 0;

  // Non-blocking.
  virtual cudaStream_t CreateStream() = 0;
  virtual void DestroyStream(cudaStream_t stream) = 0;
  // Queues a kernel that writes across the block and lasts at least `duration`.
  virtual void Touch(void* block, Bytes size, Duration duration, cudaStream_t stream) = 0;
  virtual void Zero(void* block, Bytes size, cudaStream_t stream) = 0;
  // Makes `later` wait for what `earlier` has queued.
  virtual void Order(cudaStream_t earlier, cudaStream_t later) = 0;
  // Waits until the stream has got as far as it was at the eighth call before this one.
  virtual void Pace(cudaStream_t stream) = 0;
  virtual void Synchronize() = 0;
  // Makes the device the calling thread's.
  virtual void AdoptThread() = 0;

  virtual Duration Now() = 0;
};

}  // namespace tarn::bench

#endif  // TARN_BENCH_HARNESS_DEVICE_H_
