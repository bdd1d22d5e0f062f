// Measures how the pool's time grows with ten times the streams, holes or graphs, on the simulated
// device. It exits with 1 if any case takes over 15 times as long.
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <deque>
#include <random>
#include <utility>
#include <vector>

#include "allocator/driver/sim/sim_driver.h"
#include "allocator/pool/allocator.h"

namespace tarn::bench {
namespace {

class Program {
 public:
  // A server makes a stream for each request, and its results outlive their streams.
  void Requests(size_t count) {
    const StreamHandle main = NewStream();
    Allocate(GiB(8), main);
    std::deque<Address> results;
    for (size_t i = 0; i < count; ++i) {
      const StreamHandle stream = NewStream();
      results.push_back(Allocate(KiB(4), stream));
      Free(Allocate(UpTo(KiB(256)), stream), stream);
      TARN_CHECK(sim_.DestroyStream(stream) == Code::kOk);
      if (results.size() <= 16) continue;
      Free(results.front(), main);
      results.pop_front();
    }
  }

  // Lasting streams take turns, each replacing its one block.
  void Streams(size_t count) {
    std::vector<std::pair<StreamHandle, Address>> held(count);
    for (auto& [stream, block] : held) block = Allocate(KiB(4), stream = NewStream());
    for (size_t i = 0; i < 10 * count; ++i) {
      auto& [stream, block] = held[random_() % count];
      Free(block, stream);
      block = Allocate(UpTo(MiB(4)), stream);
    }
  }

  // Every second block is freed, and the requests that follow fit no hole.
  void Holes(size_t count) {
    const StreamHandle stream = NewStream();
    std::vector<Address> blocks(2 * count);
    for (Address& block : blocks) block = Allocate(MiB(4), stream);
    for (size_t i = 0; i < blocks.size(); i += 2) Free(blocks[i], stream);
    for (size_t i = 0; i < count / 2; ++i) Allocate(MiB(8), stream);
  }

  // The same with no room to grow, so that each of those requests moves pages.
  void HolesAtTheLimit(size_t count) {
    TARN_CHECK(allocator_.SetLimit(nullptr, MiB(8) * count).ok());
    Holes(count);
  }

  // Every graph is kept, with its temporary and its output.
  void Graphs(size_t count) {
    const StreamHandle stream = NewStream();
    for (size_t i = 0; i < count; ++i) {
      TARN_CHECK(sim_.BeginCapture(stream) == Code::kOk);
      const Address temporary = Allocate(UpTo(MiB(4)), stream);
      Allocate(KiB(4), stream);
      Free(temporary, stream);
      GraphHandle graph{};
      TARN_CHECK(sim_.EndCapture(stream, graph) == Code::kOk);
    }
  }

  Bytes peak() { return sim_.PeakUsed(); }

 private:
  StreamHandle NewStream() {
    StreamHandle stream{};
    TARN_CHECK(sim_.CreateStream(StreamKind::kNonBlocking, 0, stream) == Code::kOk);
    return stream;
  }
  Address Allocate(Bytes size, StreamHandle stream) {
    const Result<Address> block = allocator_.AllocateAsync(size, stream);
    TARN_CHECK(block.ok());
    return *block;
  }
  void Free(Address block, StreamHandle stream) {
    TARN_CHECK(allocator_.FreeAsync(block, stream).ok());
  }
  Bytes UpTo(Bytes most) { return Bytes(1 + random_() % most.count()); }

  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): every run is the same.
  SimDriver sim_{{.capacity = GiB(256)}};
  Allocator allocator_{sim_, Options()};
};

struct Cost {
  double seconds = 0;  // Of the processor: the least of three runs.
  Bytes peak;
};

Cost Measure(void (Program::*work)(size_t), size_t count) {
  Cost cost{.seconds = 1e9};
  for (int run = 0; run < 3; ++run) {
    Program program;
    const std::clock_t start = std::clock();
    (program.*work)(count);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    cost = {std::min(cost.seconds, seconds), program.peak()};
  }
  return cost;
}

bool Run() {
  bool is_linear = true;
  fmt::print("| Case | ms for 1,000 | ms for 10,000 | Ratio | MiB reserved for 10,000 |\n");
  fmt::print("|---|--:|--:|--:|--:|\n");
  for (const auto& [name, work] :
       {std::pair("Requests", &Program::Requests), std::pair("Streams", &Program::Streams),
        std::pair("Holes", &Program::Holes),
        std::pair("Holes at the limit", &Program::HolesAtTheLimit),
        std::pair("Graphs", &Program::Graphs)}) {
    const Cost few = Measure(work, 1'000);
    const Cost many = Measure(work, 10'000);
    const double ratio = many.seconds / few.seconds;
    fmt::print("| {} | {:.0f} | {:.0f} | {:.1f} | {} |\n", name, few.seconds * 1e3,
               many.seconds * 1e3, ratio, many.peak.count() / MiB(1).count());
    is_linear = is_linear && ratio <= 15;
  }
  return is_linear;
}

}  // namespace
}  // namespace tarn::bench

int main() { return tarn::bench::Run() ? 0 : 1; }
