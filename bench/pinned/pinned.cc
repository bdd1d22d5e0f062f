// What a warm allocation and free of pinned host memory cost together, in Tarn and in CUDA.
#include <benchmark/benchmark.h>
#include <cuda_runtime_api.h>
#include <tarn/tarn.h>

#include <cstddef>

namespace tarn::bench {
namespace {

bool CudaPair(size_t size) {
  void* block = nullptr;
  return cudaMallocHost(&block, size) == cudaSuccess && cudaFreeHost(block) == cudaSuccess;
}

bool TarnPair(size_t size) {
  void* block = nullptr;
  return tarnMallocHost(&block, size) == cudaSuccess && tarnFreeHost(block) == cudaSuccess;
}

bool TarnAsyncPair(size_t size) {
  void* block = nullptr;
  return tarnMallocHostAsync(&block, size, cudaStreamPerThread) == cudaSuccess &&
         tarnFreeHostAsync(block, cudaStreamPerThread) == cudaSuccess;
}

void Pinned(benchmark::State& state, bool (*pair)(size_t)) {
  const size_t size = static_cast<size_t>(state.range(0)) << 20;
  // The stream-ordered form is warm once it has a block for each fence in flight.
  bool ok = cudaFree(nullptr) == cudaSuccess;
  for (int i = pair == CudaPair ? 1 : 1000; ok && i > 0; --i) ok = pair(size);
  for ([[maybe_unused]] auto iteration : state) ok = ok && pair(size);
  if (!ok) state.SkipWithError("pinned memory could not be allocated and freed");

  tarnPool_t pool = nullptr;
  tarnStats stats{};
  if (tarnGetHostPool(&pool) == cudaSuccess && tarnPoolGetStats(pool, &stats) == cudaSuccess) {
    state.counters["cached_MiB"] = static_cast<double>(stats.reserved_bytes >> 20);
    tarnPoolTrimTo(pool, 0);
  }
}

BENCHMARK_CAPTURE(Pinned, cuda, CudaPair)->ArgName("MiB")->Arg(1)->Arg(16)->Arg(64)->UseRealTime();
BENCHMARK_CAPTURE(Pinned, tarn, TarnPair)->ArgName("MiB")->Arg(1)->Arg(16)->Arg(64)->UseRealTime();
BENCHMARK_CAPTURE(Pinned, tarn_async, TarnAsyncPair)
    ->ArgName("MiB")
    ->Arg(1)
    ->Arg(16)
    ->Arg(64)
    ->UseRealTime();

}  // namespace
}  // namespace tarn::bench

BENCHMARK_MAIN();
