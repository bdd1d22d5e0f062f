// Measures allocators on a GPU. The benchmarks are named MEASURE/PEER/CASE, where a case is a
// trace, a number, or a stage in a server's life.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "bench/gpu/gpu.h"
#include "bench/gpu/peers.h"
#include "bench/harness/call_measures.h"
#include "bench/harness/kernel_measures.h"
#include "bench/harness/measures.h"
#include "bench/harness/server.h"
#include "bench/worker.h"

namespace tarn::bench {
namespace {

// cudaMalloc takes 100 µs or more an event, so whole traces would take minutes.
constexpr size_t kUncachedEvents = 3000;

// Ten times a launch, so that the host gets far ahead even of four streams.
constexpr Duration kKernelTime = std::chrono::microseconds(50);

// The runner counts on this length.
constexpr Duration kServerSlice = std::chrono::milliseconds(250);

PeerFactory FactoryOf(const std::string& peer) {
  const std::map<std::string, PeerFactory> built_in = {
      {"floor", [] { return MakeFloor(GiB(4)); }},
      {"capture", [] { return MakeQueries(Queries::kCapture); }},
      {"identity", [] { return MakeQueries(Queries::kCaptureAndId); }},
      {"tarn", MakeTarn},
      {"stream", MakeTarnOnItsStream},
      {"promised", MakeTarnOnPromisedStreams},
      {"async", MakeCudaMallocAsync},
      {"cub", MakeCub},
      {"malloc", MakeCudaMalloc},
      {"host", MakeCudaMallocHost},
      {"tarnhost", [] { return MakeTarnPinned(PinnedFree::kWaits); }},
      {"tarnhostasync", [] { return MakeTarnPinned(PinnedFree::kInStreamOrder); }}};
  if (built_in.contains(peer)) return built_in.at(peer);
  const char* const plugin = std::getenv("TARN_PEER_PLUGIN");
  if (plugin == nullptr) throw std::runtime_error(peer + " needs TARN_PEER_PLUGIN");
  return [=] { return MakeFromPlugin(plugin, peer); };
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

const std::map<std::string, Figures (*)(const Case&)> kTraceMeasures = {
    {"time", MeasureTime},
    {"latency", MeasureLatency},
    {"memory", MeasureMemory},
    {"queued", [](const Case& subject) { return MeasureQueued(subject, kKernelTime); }},
    {"room", MeasureRoom}};

Figures Measure(Gpu& gpu, const std::filesystem::path& traces, const std::string& measure,
                const std::string& peer, const std::string& subject) {
  const PeerFactory factory = FactoryOf(peer);
  if (kTraceMeasures.contains(measure)) {
    const Passes passes = peer == "malloc" ? Passes::kColdOnly : Passes::kColdAndWarm;
    const bool is_cut = passes == Passes::kColdOnly && measure != "queued";
    const Workload& workload =
        CachedWorkload(traces / (subject + ".csv.xz"), is_cut ? kUncachedEvents : SIZE_MAX);
    Figures figures = kTraceMeasures.at(measure)({gpu, factory, workload, passes});
    figures["events"] = workload.events.size();
    figures["peak_live_bytes"] = workload.peak_live.count();
    return figures;
  }
  const uint64_t number = std::stoull(subject);
  if (measure == "pair" || measure == "pinned") return MeasurePair(gpu, factory, Bytes(number));
  if (measure == "random") return MeasureRandom(gpu, factory, number);
  if (measure == "threads") return MeasureThreads(gpu, factory, number);
  if (measure == "pipeline") return MeasurePipeline(gpu, factory, Bytes(number));
  if (measure == "zeroed") return MeasureZeroed(gpu, factory, Bytes(number));
  throw std::runtime_error("there is no measure named " + measure);
}

void Run(const std::filesystem::path& traces) {
  Gpu gpu;
  benchmark::AddCustomContext("gpu", gpu.name());
  // A server lasts from one benchmark to the next. Every other measure starts a cold allocator.
  std::map<std::string, Server> servers;
  MeasureOnRequest([&](const std::string& measure, const std::string& peer, const std::string& of) {
    if (measure != "server") return Measure(gpu, traces, measure, peer, of);
    return servers.try_emplace(peer, gpu, FactoryOf(peer)).first->second.Serve(kServerSlice);
  });
}

}  // namespace
}  // namespace tarn::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 2) {
    std::fputs("usage: compare TRACE_FOLDER < BENCHMARK_NAMES\n", stderr);
    return 2;
  }
  try {
    tarn::bench::Run(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "compare: %s\n", error.what());
    return 1;
  }
  return 0;
}
