// Measures the host memory and time of `tarn replay` on a trace, and on one ten times as long.
// The benchmarks are named scaling/tarn/REPEATS.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/harness/workload.h"
#include "bench/worker.h"

namespace tarn::bench {
namespace {

constexpr int kRuns = 3;

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

// Runs `work` in a child process, and returns what the child used.
template <typename Work>
rusage InChild(const std::string& doing, Work work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  int status = 0;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) {
    throw std::runtime_error(doing + " failed");
  }
  return usage;
}

bool WriteRepeated(const std::string& trace, int repeats, FILE* out) {
  const Result<Workload> workload = LoadWorkload(trace);
  if (!workload.ok()) {
    fmt::print(stderr, "{}\n", workload.status().message());
    return false;
  }
  fmt::print(out, "Thread,Time,Action,Pointer,Size,Stream\n");
  for (int pass = 0; pass < repeats; ++pass) {
    for (const auto* events : {&workload->events, &workload->closing_frees}) {
      for (const trace::Event& event : *events) {
        // No pointer recurs in a later pass, so a reader that remembered them would grow.
        const uint64_t pointer = (pass * workload->slots + event.slot + 1) << 8;
        fmt::print(out, "1,00:00:00.000000,{},{:#x},{},{:#x}\n",
                   event.action == trace::Action::kFree ? "free" : "allocate", pointer,
                   event.size.count(), (event.stream + 1) << 8);
      }
    }
  }
  return std::fflush(out) == 0;
}

bool ExecReplay(const std::string& tarn, FILE* log) {
  lseek(fileno(log), 0, SEEK_SET);
  dup2(fileno(log), STDIN_FILENO);
  dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
  execl(tarn.c_str(), tarn.c_str(), "replay", "-", nullptr);
  std::perror(tarn.c_str());
  return false;
}

// A child's peak memory starts at its parent's size, so this process never loads the trace itself.
std::map<std::string, double> MeasureReplay(const std::string& tarn, const std::string& trace,
                                            int repeats) {
  const File log(std::tmpfile(), std::fclose);
  if (log == nullptr) throw std::runtime_error("cannot create a temporary file");
  InChild("writing the trace", [&] { return WriteRepeated(trace, repeats, log.get()); });

  std::vector<double> times;
  double peak_kib = 0;
  for (int run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    const rusage usage = InChild("tarn replay", [&] { return ExecReplay(tarn, log.get()); });
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    times.push_back(time.count());
    peak_kib = std::max<double>(peak_kib, usage.ru_maxrss);
  }
  // The least, since whatever else the host does can only add to a run.
  return {{"wall_ms", std::ranges::min(times)}, {"host_bytes", peak_kib * 1024}};
}

}  // namespace
}  // namespace tarn::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 3) {
    std::fputs("usage: scaling TARN_COMMAND TRACE < BENCHMARK_NAMES\n", stderr);
    return 2;
  }
  tarn::bench::MeasureOnRequest(
      [&](const std::string& /*measure*/, const std::string& /*peer*/, const std::string& repeats) {
        return tarn::bench::MeasureReplay(argv[1], argv[2], std::stoi(repeats));
      });
  return 0;
}
