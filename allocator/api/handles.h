// The C API's handles as the allocator's types.
#ifndef TARN_ALLOCATOR_API_HANDLES_H_
#define TARN_ALLOCATOR_API_HANDLES_H_

#include "allocator/pool/allocator.h"
#include "tarn/tarn.h"

namespace tarn::api {

// What stream 0 means in the caller's file.
enum class DefaultStream : uint8_t { kLegacy, kPerThread };

inline StreamHandle Unwrap(cudaStream_t stream, DefaultStream zero) {
  if (stream != nullptr) return StreamHandle{reinterpret_cast<uintptr_t>(stream)};
  return zero == DefaultStream::kLegacy ? kLegacyStream : kPerThreadStream;
}

inline cudaStream_t Wrap(StreamHandle stream) { return reinterpret_cast<cudaStream_t>(stream); }
inline cudaStream_t WrapAsZero(StreamHandle stream) {
  return stream == kLegacyStream ? nullptr : Wrap(stream);
}

inline int Wrap(DeviceId device) { return device == kHost ? -1 : static_cast<int>(device); }

inline KnownStream Unwrap(tarnKnownStream stream) {
  return {Unwrap(stream.handle, DefaultStream::kLegacy), stream.id};
}
inline tarnKnownStream Wrap(KnownStream stream) { return {Wrap(stream.handle), stream.marked_id}; }

inline Pool* Unwrap(tarnPool_t pool) { return reinterpret_cast<Pool*>(pool); }
inline tarnPool_t Wrap(Pool* pool) { return reinterpret_cast<tarnPool_t>(pool); }

}  // namespace tarn::api

// Defines `name` and its twin for the per-thread default stream, with a body that can use `zero`.
#define TARN_DEFINE_FOR_BOTH_STREAMS(name, parameters, ...)     \
  extern "C" TARN_API cudaError_t name parameters {             \
    constexpr auto zero = tarn::api::DefaultStream::kLegacy;    \
    return __VA_ARGS__;                                         \
  }                                                             \
  extern "C" TARN_API cudaError_t name##_ptsz parameters {      \
    constexpr auto zero = tarn::api::DefaultStream::kPerThread; \
    return __VA_ARGS__;                                         \
  }                                                             \
  static_assert(true)

#endif  // TARN_ALLOCATOR_API_HANDLES_H_
