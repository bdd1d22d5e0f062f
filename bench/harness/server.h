// A server that makes a stream for each request, and whose results outlive their streams.
#ifndef TARN_BENCH_HARNESS_SERVER_H_
#define TARN_BENCH_HARNESS_SERVER_H_

#include <cstdint>
#include <random>
#include <vector>

#include "bench/harness/device.h"
#include "bench/harness/peer.h"
#include "bench/harness/trial.h"
#include "bench/harness/workload.h"

namespace tarn::bench {

// A request allocates three temporaries and a result, queues a kernel on each, and frees the
// temporaries and the oldest result. Its stream is then destroyed, which the allocator is not told.
// At most eight requests are in flight, so the oldest result's kernel has always finished.
// A call that fails throws std::runtime_error.
class Server {
 public:
  static constexpr Bytes kModel = GiB(8);
  static constexpr uint32_t kResultsKept = 16;

  // Allocates the model.
  Server(Device& device, const PeerFactory& factory);

  // Serves for `length` more, and waits for the device. requests_per_s: in that time. taken_bytes:
  // the fall in free memory, beyond the model, over all of this server's calls. And the counts.
  Figures Serve(Duration length);

 private:
  static constexpr uint32_t kTemporaries = 3;
  static constexpr uint32_t kResultSlots = kResultsKept + 1;

  void ServeOne();

  Device& device_;
  const Workload shape_{.slots = kTemporaries + kResultSlots + 1, .streams = 2};
  Trial trial_;
  std::mt19937 random_;
  std::vector<trace::Event> events_;
  uint64_t served_ = 0;
  double taken_bytes_ = 0;
};

}  // namespace tarn::bench

#endif  // TARN_BENCH_HARNESS_SERVER_H_
