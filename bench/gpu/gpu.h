// Device 0, through the CUDA runtime.
#ifndef TARN_BENCH_GPU_GPU_H_
#define TARN_BENCH_GPU_GPU_H_

#include <string>

#include "bench/harness/device.h"

namespace tarn::bench {

class Gpu : public Device {
 public:
  // Throws std::runtime_error if there is none.
  Gpu();

  const std::string& name() const { return name_; }

  Bytes FreeMemory() override;
  void* Hold(Bytes size) override;
  void Release(void* held) override;
  cudaStream_t CreateStream() override;
  void DestroyStream(cudaStream_t stream) override;
  void Touch(void* block, Bytes size, Duration duration, cudaStream_t stream) override;
  void Synchronize() override;
  Duration Now() override;

 private:
  std::string name_;
};

}  // namespace tarn::bench

#endif  // TARN_BENCH_GPU_GPU_H_
