// Streams, borrowed and owned.
#ifndef TARN_STREAM_HPP_
#define TARN_STREAM_HPP_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "tarn/error.hpp"
#include "tarn/stream_mode.hpp"
#include "tarn/tarn.h"

namespace tarn {
inline namespace v1 {

namespace detail {
class BoundStream;
}

// What the API takes wherever it needs a stream. It borrows a cudaStream_t, and keeps a
// tarn::Stream alive.
class StreamRef {
 public:
  // Stream 0 becomes cudaStreamLegacy or cudaStreamPerThread, as the calling file reads it. The
  // template argument gives each mode a constructor of its own.
  template <bool kPerThread = TARN_DETAIL_PER_THREAD>
  StreamRef(cudaStream_t stream) noexcept  // NOLINT(*-explicit-constructor)
      : handle_(detail::explicit_stream<kPerThread>(stream)) {}

  // Never 0.
  cudaStream_t get() const noexcept { return handle_; }
  operator cudaStream_t() const noexcept { return handle_; }  // NOLINT(*-explicit-constructor)

  // Bytes in this stream's order, for code that keeps its own pointers. A null `pool` is the
  // default one. A free that fails is not reported, except by tarnGetLastErrorMessage.
  [[nodiscard]] void* allocate(std::size_t size, tarnPool_t pool = nullptr) const {
    void* block = nullptr;
    check(id_ != 0 ? tarnMallocKnownAsync(&block, size, pool, {handle_, id_})
                   : detail::malloc_async(&block, size, pool, handle_));
    return block;
  }
  void deallocate(void* block) const noexcept {
    id_ != 0 ? tarnFreeKnownAsync(block, {handle_, id_}) : detail::free_async(block, handle_);
  }

  // The same stream, on which a cache hit makes no driver call. As tarnStreamPromise.
  [[nodiscard]] StreamRef promised() const {
    tarnKnownStream known{};
    check(tarnStreamPromise(&known, handle_));
    StreamRef copy = *this;
    copy.id_ = known.id;
    return copy;
  }

  // Names the stream in statistics.
  void set_name(const std::string& name) const { check(detail::set_name(handle_, name.c_str())); }

 private:
  friend class Stream;
  friend class detail::BoundStream;

  StreamRef() = default;

  cudaStream_t handle_ = cudaStreamLegacy;
  std::uint64_t id_ = 0;                // Unless it is known.
  std::shared_ptr<CUstream_st> owner_;  // Null if the handle is borrowed.
};

// A new stream on the current device. Copies share it, and it is destroyed once the last copy, and
// the last buffer or allocator that uses it, is gone.
class Stream : public StreamRef {
 public:
  explicit Stream(const std::string& name = {}, unsigned int flags = cudaStreamNonBlocking,
                  int priority = 0) {
    check(tarnStreamCreate(&handle_, flags, priority));
    owner_.reset(handle_, &tarnStreamDestroy);
    tarnKnownStream known{};
    check(tarnStreamIdentify(&known, handle_));
    id_ = known.id;
    if (!name.empty()) set_name(name);
  }

  // `Stream(0)` would otherwise read a name from a null pointer. Stream 0 is `StreamRef(0)`.
  explicit Stream(cudaStream_t) = delete;
};

}  // namespace v1
}  // namespace tarn

#endif  // TARN_STREAM_HPP_
