// The counters that all processes of a program share with the `tarn run` that started it.
#ifndef TARN_PRELOAD_COUNTERS_COUNTERS_H_
#define TARN_PRELOAD_COUNTERS_COUNTERS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace tarn::preload {

// It holds the path, under /proc, of a memory file with the name below.
inline constexpr const char* kCountersVariable = "TARN_RUN_COUNTERS";
inline constexpr const char* kCountersFileName = "tarn-run-counters";

// All zeros is its initial state.
struct Counters {
  using Counter = std::atomic<uint64_t>;
  struct Served {
    Counter blocks;
    Counter bytes;
  };

  // Keeps the text, unless another thread is writing its own.
  void NoteFailure(std::string_view explanation);

  Served device;
  Served ordered;
  Served pinned;
  Counter passed;     // Allocations of those three kinds that the driver served.
  Counter processes;  // That started Tarn.
  Counter waiting_frees;
  Counter wait_ns;
  Counter successful_retries;  // Driver calls that succeeded once Tarn had given up its cache.
  std::atomic<bool> writing_failure;
  std::array<char, 4096> last_failure;
};

// That of this process's `tarn run` or, if that has ended or is out of reach, one that nobody
// reads.
Counters& TheCounters();

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_COUNTERS_COUNTERS_H_
