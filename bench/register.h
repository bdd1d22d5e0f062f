// Reports a measure through Google Benchmark.
#ifndef TARN_BENCH_REGISTER_H_
#define TARN_BENCH_REGISTER_H_

#include <benchmark/benchmark.h>

#include <exception>
#include <string>

namespace tarn::bench {

// `measure` runs once, since it sets its own number of passes. The figures that it returns become
// counters, and an exception becomes the benchmark's error.
template <typename Measure>
void Register(const std::string& name, const Measure& measure) {
  const auto run = [measure](benchmark::State& state) {
    for ([[maybe_unused]] auto once : state) {
      try {
        for (const auto& [figure, value] : measure()) state.counters[figure] = value;
      } catch (const std::exception& error) {
        state.SkipWithError(error.what());
      }
    }
  };
  // NOLINTNEXTLINE(readability-redundant-string-cstr): Google Benchmark 1.7 takes no string.
  benchmark::RegisterBenchmark(name.c_str(), run)->Iterations(1)->Unit(benchmark::kMillisecond);
}

}  // namespace tarn::bench

#endif  // TARN_BENCH_REGISTER_H_
