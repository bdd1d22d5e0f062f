// The loop of a program that measures when the runner tells it to, so that several can take turns.
#ifndef TARN_BENCH_WORKER_H_
#define TARN_BENCH_WORKER_H_

#include <benchmark/benchmark.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace tarn::bench {

// Writes the line "{}" to say that it is ready. Then answers each line MEASURE/PEER/CASE of
// standard input with one line of Google Benchmark's JSON. `measure(MEASURE, PEER, CASE)` runs
// once, since it sets its own number of passes. The figures that it returns become counters, and
// an exception becomes the benchmark's error.
template <typename Measure>
void MeasureOnRequest(const Measure& measure) {
  std::string name;
  const auto run = [&](benchmark::State& state) {
    for ([[maybe_unused]] auto once : state) {
      try {
        const std::filesystem::path path = name;
        const std::vector<std::string> parts(path.begin(), path.end());
        if (parts.size() != 3) throw std::runtime_error(name + " is not MEASURE/PEER/CASE");
        for (const auto& [figure, value] : measure(parts[0], parts[1], parts[2])) {
          state.counters[figure] = value;
        }
      } catch (const std::exception& error) {
        state.SkipWithError(error.what());
      }
    }
  };
  std::cout << "{}\n" << std::flush;
  while (std::cin >> name) {
    benchmark::ClearRegisteredBenchmarks();
    // NOLINTNEXTLINE(readability-redundant-string-cstr): Google Benchmark 1.7 takes no string.
    benchmark::RegisterBenchmark(name.c_str(), run)->Iterations(1)->Unit(benchmark::kMillisecond);
    std::ostringstream json;
    benchmark::JSONReporter reporter;
    reporter.SetOutputStream(&json);
    benchmark::RunSpecifiedBenchmarks(&reporter);
    std::string line = json.str();
    std::ranges::replace(line, '\n', ' ');
    std::cout << line << '\n' << std::flush;
  }
}

}  // namespace tarn::bench

#endif  // TARN_BENCH_WORKER_H_
