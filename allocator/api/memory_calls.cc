// The C functions that allocate, free and trim.
#include <functional>

#include "allocator/api/handles.h"
#include "allocator/api/hits.h"
#include "allocator/api/process.h"

using tarn::Address;
using tarn::Allocator;
using tarn::Bytes;
using tarn::Contents;
using tarn::Status;
using tarn::api::Call;
using tarn::api::Malloc;
using tarn::api::Release;
using tarn::api::Unwrap;

namespace {

[[gnu::noinline]] cudaError_t MallocOtherwise(const char* function, void** ptr, size_t size,
                                              tarnPool_t pool, tarn::StreamHandle stream,
                                              Contents contents) {
  return Malloc(function, ptr, [&](Allocator& allocator) {
    return allocator.AllocateOtherwise(Bytes(size), stream, contents, Unwrap(pool), {});
  });
}

template <typename Stream>
[[gnu::noinline]] cudaError_t MallocAsync(const char* function, void** ptr, size_t size,
                                          tarnPool_t pool, Stream stream) {
  if (ptr != nullptr) [[likely]] {
    *ptr = tarn::api::MallocIfHit(size, Unwrap(pool), stream, {});
    if (*ptr != nullptr) [[likely]]
      return cudaSuccess;
  }
  return MallocOtherwise(function, ptr, size, pool, HandleOf(stream), Contents::kAny);
}

template <typename Body>
[[gnu::always_inline]] inline cudaError_t Free(const char* function, void* ptr, Body body) {
  return Release(
      function, [&](Allocator& allocator) { return body(allocator, Address::Of(ptr)); },
      [&](Allocator& allocator) { allocator.Forget(Address::Of(ptr)); });
}

[[gnu::noinline]] cudaError_t FreeOtherwise(const char* function, void* ptr,
                                            tarn::StreamHandle stream) {
  return Free(function, ptr, [&](Allocator& allocator, Address block) {
    return allocator.FreeOtherwise(block, stream);
  });
}

template <typename Stream>
[[gnu::noinline]] cudaError_t FreeAsync(const char* function, void* ptr, Stream stream) {
  if (tarn::api::FreeIfHit(ptr, stream)) [[likely]]
    return cudaSuccess;
  return FreeOtherwise(function, ptr, HandleOf(stream));
}

cudaError_t MallocHostAsync(void** ptr, size_t size, tarn::StreamHandle stream) {
  return Malloc("tarnMallocHostAsync", ptr, [&](Allocator& allocator) -> tarn::Result<Address> {
    TARN_TRY(pool, allocator.AnyHostPool());
    return allocator.AllocateAsync(Bytes(size), stream, Contents::kAny, *pool);
  });
}

cudaError_t RecordStream(void* ptr, tarn::StreamHandle stream) {
  return Call("tarnRecordStream", [&](Allocator& allocator) {
    return allocator.RecordStream(Address::Of(ptr), stream);
  });
}

cudaError_t MallocNow(const char* function, void** ptr, size_t size, tarnPool_t pool) {
  return Malloc(function, ptr, [&](Allocator& allocator) {
    return allocator.Allocate(Bytes(size), Unwrap(pool));
  });
}

}  // namespace

// clang-format off
TARN_DEFINE_FOR_BOTH_STREAMS(tarnMallocAsync, (void** ptr, size_t size, cudaStream_t stream),
    MallocAsync("tarnMallocAsync", ptr, size, nullptr, Unwrap(stream, zero)));

TARN_DEFINE_FOR_BOTH_STREAMS(tarnCallocAsync, (void** ptr, size_t size, cudaStream_t stream),
    MallocOtherwise("tarnCallocAsync", ptr, size, nullptr, Unwrap(stream, zero), Contents::kZero));

TARN_DEFINE_FOR_BOTH_STREAMS(tarnMallocFromPoolAsync,
    (void** ptr, size_t size, tarnPool_t pool, cudaStream_t stream),
    MallocAsync("tarnMallocFromPoolAsync", ptr, size, pool, Unwrap(stream, zero)));

TARN_DEFINE_FOR_BOTH_STREAMS(tarnCallocFromPoolAsync,
    (void** ptr, size_t size, tarnPool_t pool, cudaStream_t stream),
    MallocOtherwise("tarnCallocFromPoolAsync", ptr, size, pool, Unwrap(stream, zero), Contents::kZero));

TARN_DEFINE_FOR_BOTH_STREAMS(tarnFreeAsync, (void* ptr, cudaStream_t stream),
    FreeAsync("tarnFreeAsync", ptr, Unwrap(stream, zero)));

TARN_DEFINE_FOR_BOTH_STREAMS(tarnMallocHostAsync, (void** ptr, size_t size, cudaStream_t stream),
    MallocHostAsync(ptr, size, Unwrap(stream, zero)));

TARN_DEFINE_FOR_BOTH_STREAMS(tarnFreeHostAsync, (void* ptr, cudaStream_t stream),
    FreeOtherwise("tarnFreeHostAsync", ptr, Unwrap(stream, zero)));

TARN_DEFINE_FOR_BOTH_STREAMS(tarnRecordStream, (void* ptr, cudaStream_t stream),
    RecordStream(ptr, Unwrap(stream, zero)));
// clang-format on

cudaError_t tarnMallocKnownAsync(void** ptr, size_t size, tarnPool_t pool, tarnKnownStream stream) {
  return MallocAsync(__func__, ptr, size, pool, Unwrap(stream));
}

cudaError_t tarnFreeKnownAsync(void* ptr, tarnKnownStream stream) {
  return FreeAsync(__func__, ptr, Unwrap(stream));
}

cudaError_t tarnMalloc(void** ptr, size_t size) { return MallocNow(__func__, ptr, size, nullptr); }

cudaError_t tarnMallocFromPool(void** ptr, size_t size, tarnPool_t pool) {
  return MallocNow(__func__, ptr, size, pool);
}

cudaError_t tarnFree(void* ptr) { return Free(__func__, ptr, std::mem_fn(&Allocator::Free)); }

cudaError_t tarnFreeToOwner(void* ptr) {
  return Free(__func__, ptr, std::mem_fn(&Allocator::FreeToOwner));
}

cudaError_t tarnMallocHost(void** ptr, size_t size) {
  return Malloc(__func__, ptr, [&](Allocator& allocator) -> tarn::Result<Address> {
    TARN_TRY(pool, allocator.AnyHostPool());
    return allocator.Allocate(Bytes(size), *pool);
  });
}

cudaError_t tarnFreeHost(void* ptr) {
  return Free(__func__, ptr, std::mem_fn(&Allocator::FreeHost));
}

cudaError_t tarnSetOutOfMemoryHandler(tarnOutOfMemoryHandler handler, void* user_data) {
  return Call(__func__, [&](Allocator& allocator) {
    allocator.handlers().Set(tarn::OutOfMemoryHandler{handler, user_data});
    return Status();
  });
}

cudaError_t tarnAddOutOfMemoryHandler(tarnOutOfMemoryHandler handler, void* user_data) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (handler == nullptr) return tarn::api::NullArgument("handler");
    allocator.handlers().Add({handler, user_data});
    return {};
  });
}

cudaError_t tarnRemoveOutOfMemoryHandler(tarnOutOfMemoryHandler handler, void* user_data) {
  const auto remove = [&](Allocator& allocator) -> Status {
    if (allocator.handlers().Remove({handler, user_data})) return {};
    return {tarn::Code::kInvalidValue, "no such handler has been added"};
  };
  return Release(__func__, remove, [](Allocator&) {});
}

cudaError_t tarnAddInterruptHandler(tarnInterruptHandler handler, void* user_data) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (handler == nullptr) return tarn::api::NullArgument("handler");
    allocator.handlers().AddInterrupt({handler, user_data});
    return {};
  });
}

cudaError_t tarnCheckGuards() { return Call(__func__, std::mem_fn(&Allocator::CheckGuards)); }

cudaError_t tarnTrimTo(size_t bytes_to_keep) {
  return Call(__func__,
              [&](Allocator& allocator) { return allocator.TrimTo(Bytes(bytes_to_keep)); });
}

cudaError_t tarnPoolTrimTo(tarnPool_t pool, size_t bytes_to_keep) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    TARN_TRY(chosen, allocator.PoolOrDefault(Unwrap(pool)));
    return allocator.TrimTo(Bytes(bytes_to_keep), *chosen);
  });
}
