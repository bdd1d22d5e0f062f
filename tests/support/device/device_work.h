// Kernels with which GPU tests stall streams, and find out whose bytes a block holds.
#ifndef TARN_TESTS_SUPPORT_DEVICE_DEVICE_WORK_H_
#define TARN_TESTS_SUPPORT_DEVICE_DEVICE_WORK_H_

#include <cuda_runtime_api.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace tarn::test_support {

// Works in device 0's primary context. Thread-safe. Only the constructor, the destructor and
// Problems wait for the device.
class DeviceWork {
 public:
  // Runs each kernel, and a memset, once: loading one later would wait for a held stream.
  DeviceWork();
  ~DeviceWork();
  DeviceWork(const DeviceWork&) = delete;
  DeviceWork& operator=(const DeviceWork&) = delete;

  // Stalls the stream until Go, or for two seconds, so that no test can hang.
  void Hold(cudaStream_t stream);
  // Ends every hold.
  void Go();
  bool HoldTimedOut() const;
  void Delay(std::chrono::microseconds time, cudaStream_t stream);

  // A pattern's words differ with the seed and with their place. Bytes after the last whole word
  // are left alone.
  void Write(void* block, size_t size, uint32_t seed, cudaStream_t stream);
  void Check(const void* block, size_t size, uint32_t seed, cudaStream_t stream);
  void CheckBytes(const void* block, size_t size, uint8_t value, cudaStream_t stream);

  // Ends every hold and waits for the device. Describes the wrong words, holds that timed out and
  // CUDA errors since the last call, and is empty if there were none.
  std::string Problems();

  struct Gate;
  struct Tally;

 private:
  void Note(cudaError_t error);
  template <typename... Parameters, typename... Arguments>
  void Launch(void (*kernel)(Parameters...), size_t items, cudaStream_t stream,
              Arguments... arguments);

  Gate* gate_ = nullptr;    // In pinned host memory.
  Tally* tally_ = nullptr;  // On the device.
  std::atomic<uint32_t> holds_{0};
  std::atomic<cudaError_t> first_error_{cudaSuccess};
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_SUPPORT_DEVICE_DEVICE_WORK_H_
