// An ordinary program, which knows nothing of Tarn. It has twelve fields of 512 MiB, and each step
// updates every field from the one before it.
//
// The result goes to standard output, and the time to standard error.
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace {

constexpr size_t kFields = 12;
constexpr size_t kWords = (size_t{512} << 20) / sizeof(uint32_t);
constexpr int kThreads = 256;
constexpr int kSteps = 10;

void Check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "fields: %s\n", cudaGetErrorString(error));
  std::exit(1);
}

__global__ void Update(uint32_t* field, const uint32_t* previous) {
  const size_t i = size_t{blockIdx.x} * kThreads + threadIdx.x;
  field[i] = field[i] * 1664525 + previous[i] + i;
}

void Run(const std::array<uint32_t*, kFields>& fields, int steps) {
  for (size_t i = kFields; i < (steps + 1) * kFields; ++i) {
    Update<<<kWords / kThreads, kThreads>>>(fields[i % kFields], fields[(i - 1) % kFields]);
  }
  Check(cudaDeviceSynchronize());
}

}  // namespace

int main() {
  std::array<uint32_t*, kFields> fields{};
  for (uint32_t*& field : fields) {
    Check(cudaMalloc(&field, kWords * sizeof(uint32_t)));
    Check(cudaMemset(field, 1, kWords * sizeof(uint32_t)));
  }
  Run(fields, 1);  // Loads the kernel.
  const auto start = std::chrono::steady_clock::now();
  Run(fields, kSteps);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  std::vector<uint32_t> last(kWords);
  Check(cudaMemcpy(last.data(), fields.back(), kWords * sizeof(uint32_t), cudaMemcpyDeviceToHost));
  std::printf("sum: %lu\n", std::accumulate(last.begin(), last.end(), uint64_t{0}));
  std::fprintf(stderr, "%.2f ms a step\n", time.count() / kSteps);
}
