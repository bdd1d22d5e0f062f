// Writes one word past the end of a block. compute-sanitizer sees that only when each block is an
// allocation of its own:
//   TARN_OPTIONS=backing=separate compute-sanitizer tests/gpu/overrun
#include <tarn/tarn.h>

#include <cstdio>

#include "tests/support/device/device_work.h"

int main() {
  constexpr size_t kSize = 1000;
  tarn::test_support::DeviceWork work;
  void* block = nullptr;
  if (tarnMallocAsync(&block, kSize, nullptr) != cudaSuccess) {
    std::fprintf(stderr, "%s\n", tarnGetLastErrorMessage());
    return 2;
  }
  work.Write(block, kSize + sizeof(uint32_t), 1, nullptr);
  return tarnFree(block) == cudaSuccess ? 0 : 1;
}
