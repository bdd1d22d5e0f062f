// Measures allocators on traces, on a GPU. The benchmarks are named MEASURE/PEER/TRACE.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/gpu/gpu.h"
#include "bench/gpu/peers.h"
#include "bench/harness/measures.h"
#include "bench/register.h"

namespace tarn::bench {
namespace {

// cudaMalloc takes 100 µs or more an event, so whole traces would take minutes.
constexpr size_t kUncachedEvents = 3000;

// Ten times a launch, so that the host gets far ahead even of four streams.
constexpr Duration kKernelTime = std::chrono::microseconds(50);

struct Entrant {
  std::string name;
  std::function<std::unique_ptr<Peer>(const Workload&)> make;
  Passes passes = Passes::kColdAndWarm;
};

std::vector<Entrant> Entrants() {
  std::vector<Entrant> entrants = {
      {"floor", [](const Workload& workload) { return MakeFloor(workload.largest_block); }},
      {"tarn", [](const Workload&) { return MakeTarn(); }},
      {"async", [](const Workload&) { return MakeCudaMallocAsync(); }},
      {"cub", [](const Workload&) { return MakeCub(); }},
      {"malloc", [](const Workload&) { return MakeCudaMalloc(); }, Passes::kColdOnly}};
  if (const char* variable = std::getenv("TARN_TORCH_PLUGIN")) {
    const auto torch = [plugin = std::string(variable)](TorchMode mode) {
      return [=](const Workload&) { return MakeTorch(plugin, mode); };
    };
    entrants.push_back({"torch", torch(TorchMode::kDefault)});
    entrants.push_back({"expandable", torch(TorchMode::kExpandable)});
  }
  return entrants;
}

// Reads each file once, and only if a benchmark that runs needs it.
const Workload& CachedWorkload(const std::string& path, size_t max_events) {
  static std::map<std::pair<std::string, size_t>, Workload> cache;
  if (!cache.contains({path, max_events})) {
    Result<Workload> workload = LoadWorkload(path, max_events);
    if (!workload.ok()) throw std::runtime_error(std::string(workload.status().message()));
    cache[{path, max_events}] = std::move(*workload);
  }
  return cache.at({path, max_events});
}

struct Measure {
  const char* name;
  Figures (*run)(const Case&);
  size_t uncached_events;
};

// In this order, so that a run cut short has lost the slowest measure.
constexpr Measure kMeasures[] = {
    {"time", MeasureTime, kUncachedEvents},
    {"memory", MeasureMemory, kUncachedEvents},
    {"queued", [](const Case& subject) { return MeasureQueued(subject, kKernelTime); }, SIZE_MAX},
    {"room", MeasureRoom, kUncachedEvents}};

void RegisterCase(Gpu& gpu, const Measure& measure, const Entrant& entrant,
                  const std::string& path) {
  const std::string file = std::filesystem::path(path).filename();
  const std::string trace = file.substr(0, file.find('.'));
  Register(measure.name + ("/" + entrant.name + "/" + trace), [&gpu, &measure, entrant, path] {
    const bool uncached = entrant.passes == Passes::kColdOnly;
    const Workload& workload = CachedWorkload(path, uncached ? measure.uncached_events : SIZE_MAX);
    const PeerFactory factory = [&] { return entrant.make(workload); };
    Figures figures = measure.run({gpu, factory, workload, entrant.passes});
    figures["events"] = workload.events.size();
    figures["peak_live_bytes"] = workload.peak_live.count();
    return figures;
  });
}

void Run(const std::vector<std::string>& paths) {
  Gpu gpu;
  benchmark::AddCustomContext("gpu", gpu.name());
  for (const Measure& measure : kMeasures) {
    for (const Entrant& entrant : Entrants()) {
      for (const std::string& path : paths) RegisterCase(gpu, measure, entrant, path);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}

}  // namespace
}  // namespace tarn::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc < 2) {
    std::fputs("usage: compare [--benchmark_...] TRACE...\n", stderr);
    return 2;
  }
  try {
    tarn::bench::Run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "compare: %s\n", error.what());
    return 1;
  }
  return 0;
}
