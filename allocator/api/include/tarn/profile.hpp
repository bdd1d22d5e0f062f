// Timing ops, tagging memory, and reading the statistics of streams and ops.
#ifndef TARN_PROFILE_HPP_
#define TARN_PROFILE_HPP_

#include <cstddef>
#include <utility>
#include <vector>

#include "tarn/error.hpp"
#include "tarn/stream.hpp"
#include "tarn/stream_mode.hpp"
#include "tarn/tarn.h"

namespace tarn {
inline namespace v1 {

namespace detail {

// As in stream_mode.hpp.
TARN_API cudaError_t op_begin_desc(tarnOp_t* op, const tarnOpDesc* desc,
                                   std::size_t struct_size) __asm__("tarnOpBeginDescSized");
TARN_API cudaError_t memcpy_async(void* dst, const void* src, std::size_t size, cudaMemcpyKind kind,
                                  cudaStream_t stream) __asm__("tarnMemcpyAsync");
TARN_API cudaError_t stream_wait_event(cudaStream_t stream, cudaEvent_t event,
                                       unsigned int flags) __asm__("tarnStreamWaitEvent");
TARN_API cudaError_t stream_synchronize(cudaStream_t stream) __asm__("tarnStreamSynchronize");

}  // namespace detail

inline void set_timing(tarnTimingLevel level) { check(tarnSetTiming(level)); }

// While timing is on, times the work that is queued on `stream` during its scope. It does not
// synchronise. The name is copied.
class ScopedOp {
 public:
  [[nodiscard]] ScopedOp(const char* name, StreamRef stream) : stream_(std::move(stream)) {
    check(detail::op_begin(&op_, name, stream_.get()));
  }
  // `stream` takes the place of the descriptor's.
  [[nodiscard]] ScopedOp(tarnOpDesc desc, StreamRef stream) : stream_(std::move(stream)) {
    desc.stream = stream_.get();
    check(detail::op_begin_desc(&op_, &desc, sizeof desc));
  }
  ScopedOp(const ScopedOp&) = delete;
  ScopedOp& operator=(const ScopedOp&) = delete;
  ~ScopedOp() { tarnOpEnd(op_); }

 private:
  StreamRef stream_;
  tarnOp_t op_ = nullptr;
};

// The same for a phase, such as "forward". It gives its name to the ops inside it.
class ScopedPhase {
 public:
  [[nodiscard]] ScopedPhase(const char* name, StreamRef stream)
      : op_(describe(name), std::move(stream)) {}

 private:
  static tarnOpDesc describe(const char* name) {
    tarnOpDesc desc{};
    desc.name = name;
    desc.activity = tarnActivityPhase;
    return desc;
  }

  ScopedOp op_;
};

// Tags and counts what this thread allocates during its life.
class Scope {
 public:
  [[nodiscard]] explicit Scope(const char* tag) { check(tarnScopeBegin(&scope_, tag)); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { tarnScopeEnd(scope_); }

  tarnScopeStats stats() const {
    tarnScopeStats stats{};
    check(tarnScopeGetStatsSized(scope_, &stats, sizeof stats));
    return stats;
  }

 private:
  tarnScope_t scope_ = nullptr;
};

// Ends an iteration of the program.
inline void step() { check(tarnStep()); }

// A copy and the waits, timed. No op's or phase's time includes the waits.
inline void copy_async(void* dst, const void* src, std::size_t bytes, const StreamRef& stream) {
  check(detail::memcpy_async(dst, src, bytes, cudaMemcpyDefault, stream.get()));
}
inline void wait_event(const StreamRef& stream, cudaEvent_t event) {
  check(detail::stream_wait_event(stream.get(), event, 0));
}
inline void synchronize_stream(const StreamRef& stream) {
  check(detail::stream_synchronize(stream.get()));
}
inline void synchronize_event(cudaEvent_t event) { check(tarnEventSynchronize(event)); }
inline void synchronize_device() { check(tarnDeviceSynchronize()); }

inline void start_profile(const char* file) { check(tarnProfileStart(file)); }
inline void stop_profile() { check(tarnProfileStop()); }
inline void flush_profile() { check(tarnProfileFlush()); }
inline void save_profile(const char* file) { check(tarnProfileSave(file)); }

namespace detail {

// Other threads may add rows between two calls, so this asks until all fit.
template <typename Row>
std::vector<Row> read_rows(cudaError_t (*read)(Row*, std::size_t, std::size_t*, std::size_t)) {
  std::vector<Row> rows;
  for (std::size_t count = 0;; rows.resize(count)) {
    check(read(rows.data(), rows.size(), &count, sizeof(Row)));
    if (count <= rows.size()) {
      rows.resize(count);
      return rows;
    }
  }
}

}  // namespace detail

// One row for each stream, over all pools.
inline std::vector<tarnStreamStats> stream_stats() {
  return detail::read_rows(&tarnGetStreamStatsSized);
}

// One row for each name of an op on each stream.
inline std::vector<tarnOpStats> op_stats() { return detail::read_rows(&tarnGetOpStatsSized); }

}  // namespace v1
}  // namespace tarn

#endif  // TARN_PROFILE_HPP_
