// Timing ops, and reading the statistics of streams and ops.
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

// While timing is on, times the work that is queued on `stream` during its scope. It does not
// synchronise. The name is copied.
class ScopedOp {
 public:
  [[nodiscard]] ScopedOp(const char* name, StreamRef stream) : stream_(std::move(stream)) {
    check(detail::op_begin(&op_, name, stream_.get()));
  }
  ScopedOp(const ScopedOp&) = delete;
  ScopedOp& operator=(const ScopedOp&) = delete;
  ~ScopedOp() { tarnOpEnd(op_); }

 private:
  StreamRef stream_;
  tarnOp_t op_ = nullptr;
};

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
