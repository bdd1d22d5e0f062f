// Turns the CUDA runtime's errors into the exceptions that the harness reports.
#ifndef TARN_BENCH_GPU_CHECK_H_
#define TARN_BENCH_GPU_CHECK_H_

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace tarn::bench {

// Also clears the error, which the runtime would otherwise report again at the next launch.
inline std::string TakeCudaError(cudaError_t error) {
  cudaGetLastError();
  return cudaGetErrorString(error);
}

inline void Check(cudaError_t error, const char* doing) {
  if (error != cudaSuccess) throw std::runtime_error(doing + (": " + TakeCudaError(error)));
}

}  // namespace tarn::bench

#endif  // TARN_BENCH_GPU_CHECK_H_
