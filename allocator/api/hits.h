// The C API's cache hits, in as few instructions as will do.
#ifndef TARN_ALLOCATOR_API_HITS_H_
#define TARN_ALLOCATOR_API_HITS_H_

#include <new>
#include <type_traits>
#include <utility>

#include "allocator/api/handles.h"
#include "allocator/api/process.h"

namespace tarn::api {

// Marks the thread as in a call, unless a hit on `stream` would not reach the driver. Gives the
// allocator to `hit`, whose result is false or null if there is none.
template <typename Stream, typename Hit>
[[gnu::always_inline]] inline auto TryHit(Stream stream, Hit hit)
    -> decltype(hit(std::declval<Allocator&>())) {
  bool needs_mark = true;
  Allocator* allocator = nullptr;
  if constexpr (std::is_same_v<Stream, KnownStream>) {
    allocator = the_allocator.load(std::memory_order_acquire);
    needs_mark = allocator == nullptr || !allocator->Trusts(stream);
  }
  try {
    if (!needs_mark) [[likely]]
      return hit(*allocator);
    const CallInFlight in_flight;
    allocator = the_allocator.load(std::memory_order_acquire);
    if (allocator != nullptr) [[likely]]
      return hit(*allocator);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the full call reports it.
  }
  return {};
}

template <typename Stream>
[[gnu::always_inline]] inline void* MallocIfHit(size_t size, Pool* pool, Stream stream, Word word) {
  return TryHit(stream, [&](Allocator& allocator) __attribute__((always_inline)) {
    return allocator.AllocateIfHit(Bytes(size), stream, pool, word).pointer();
  });
}

// As tarnBlockTryMalloc.
[[gnu::always_inline]] inline void* MallocIfHit(size_t size, tarnPool_t pool,
                                                tarnKnownStream stream, Word word) {
  const KnownStream known = Unwrap(stream);
  return stream.id != 0 ? MallocIfHit(size, Unwrap(pool), known, word)
                        : MallocIfHit(size, Unwrap(pool), known.handle, word);
}

[[gnu::noinline]] inline void FenceUnlessEnding(Timeline& timeline, StreamHandle stream) {
  const CallInFlight in_flight;
  if (the_allocator.load() != nullptr) timeline.Fence(stream);
}

template <typename Stream>
[[gnu::always_inline]] inline bool FreeIfHit(void* ptr, Stream stream) {
  return TryHit(stream, [&](Allocator& allocator) __attribute__((always_inline)) {
    return allocator.FreeIfHit(Address::Of(ptr), stream, [&](Timeline& timeline) {
      FenceUnlessEnding(timeline, HandleOf(stream));
    });
  });
}

}  // namespace tarn::api

#endif  // TARN_ALLOCATOR_API_HITS_H_
