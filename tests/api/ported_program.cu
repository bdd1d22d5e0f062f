// An ordinary CUDA program whose only change is that its allocation calls were renamed.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "tarn/tarn.h"

#define CHECK(call)                                                                           \
  do {                                                                                        \
    if (const cudaError_t code = (call); code != cudaSuccess) {                               \
      std::fprintf(stderr, "line %d: %s: %s %s\n", __LINE__, #call, cudaGetErrorString(code), \
                   tarnGetLastErrorMessage());                                                \
      return EXIT_FAILURE;                                                                    \
    }                                                                                         \
  } while (false)

namespace {

constexpr int kCount = 1 << 20;
constexpr int kThreads = 256;
constexpr int kRounds = 3;
constexpr size_t kSize = kCount * sizeof(int);

__global__ void AddScaled(int factor, const int* in, int* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] += factor * in[i];
}

}  // namespace

// NOLINTBEGIN(modernize-use-nullptr): CUDA programs write the default stream as 0.
int main() {
  std::vector<int> host(kCount);
  std::iota(host.begin(), host.end(), 0);

  int* input = nullptr;
  CHECK(tarnMalloc(&input, kSize));
  CHECK(cudaMemcpy(input, host.data(), kSize, cudaMemcpyHostToDevice));

  // As if from a library that was not ported, and that leaves the free to its caller.
  int* total = nullptr;
  CHECK(cudaMalloc(&total, kSize));
  CHECK(cudaMemsetAsync(total, 0, kSize, 0));

  for (int round = 1; round <= kRounds; ++round) {
    int* scaled = nullptr;
    CHECK(tarnMallocAsync(&scaled, kSize, 0));
    CHECK(cudaMemsetAsync(scaled, 0, kSize, 0));
    AddScaled<<<kCount / kThreads, kThreads>>>(round, input, scaled);
    AddScaled<<<kCount / kThreads, kThreads>>>(1, scaled, total);
    CHECK(cudaGetLastError());
    CHECK(tarnFreeAsync(scaled, 0));
  }
  CHECK(cudaMemcpy(host.data(), total, kSize, cudaMemcpyDeviceToHost));
  CHECK(tarnFree(input));
  CHECK(tarnFree(total));

  cudaPointerAttributes attributes;
  CHECK(cudaPointerGetAttributes(&attributes, total));
  if (attributes.type != cudaMemoryTypeUnregistered) {
    std::fprintf(stderr, "the block from cudaMalloc is still allocated\n");
    return EXIT_FAILURE;
  }
  for (int i = 0; i < kCount; ++i) {
    if (const int expected = i * kRounds * (kRounds + 1) / 2; host[i] != expected) {
      std::fprintf(stderr, "element %d is %d, not %d\n", i, host[i], expected);
      return EXIT_FAILURE;
    }
  }
  return EXIT_SUCCESS;
}
// NOLINTEND(modernize-use-nullptr)
