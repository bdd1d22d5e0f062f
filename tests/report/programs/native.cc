// Keeps one block from each of two lines, of which one is in a function that is inlined.
#include <cstdio>

#include "tarn/tarn.hpp"

[[gnu::always_inline]] inline tarn::Buffer<char> LoadWeights() {
  return {3000, cudaStreamLegacy};  // weights
}

int main() try {
  const tarn::Buffer<char> weights = LoadWeights();          // caller
  const tarn::Buffer<char> scratch(1000, cudaStreamLegacy);  // scratch
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
