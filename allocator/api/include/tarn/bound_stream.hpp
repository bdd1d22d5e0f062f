// A stream that is remembered for later calls, which may come from any thread. Not part of the API.
#ifndef TARN_BOUND_STREAM_HPP_
#define TARN_BOUND_STREAM_HPP_

#include <chrono>
#include <thread>
#include <utility>

#include "tarn/stream.hpp"

namespace tarn {
inline namespace v1 {
namespace detail {

// A thread's id is reissued once it ends. Together with a time in its life, it is unique.
using ThreadIdentity = std::pair<std::thread::id, std::chrono::steady_clock::time_point>;

inline ThreadIdentity this_thread_identity() noexcept {
  static thread_local const auto first_call = std::chrono::steady_clock::now();
  return {std::this_thread::get_id(), first_call};
}

// cudaStreamPerThread names another stream in each thread, so it is bound to the constructing one.
class BoundStream {
 public:
  BoundStream() = default;
  explicit BoundStream(StreamRef stream) noexcept : stream_(std::move(stream)) {
    if (stream_.get() == cudaStreamPerThread) thread_ = this_thread_identity();
  }

  const StreamRef& ref() const noexcept { return stream_; }

  // Whether the handle names the same stream on the calling thread.
  bool reachable() const noexcept {
    return stream_.get() != cudaStreamPerThread || thread_ == this_thread_identity();
  }

  bool operator==(const BoundStream& other) const noexcept {
    return stream_.get() == other.stream_.get() && thread_ == other.thread_;
  }

 private:
  StreamRef stream_;
  ThreadIdentity thread_;
};

}  // namespace detail
}  // namespace v1
}  // namespace tarn

#endif  // TARN_BOUND_STREAM_HPP_
