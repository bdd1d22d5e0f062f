// The C functions for options, pools, streams, graphs and errors.
#include <fmt/format.h>

#include <bit>
#include <functional>

#include "allocator/api/handles.h"
#include "allocator/api/process.h"

using tarn::Allocator;
using tarn::Code;
using tarn::DeviceId;
using tarn::Status;
using tarn::api::Call;
using tarn::api::NullArgument;
using tarn::api::Release;
using tarn::api::Run;
using tarn::api::Unwrap;
using tarn::api::Wrap;

namespace {

cudaError_t SetName(tarn::StreamHandle stream, const char* name) {
  return Call("tarnStreamSetName", [&](Allocator& allocator) {
    return name != nullptr ? allocator.NameStream(stream, name) : NullArgument("name");
  });
}

cudaError_t Fence(tarn::StreamHandle stream) {
  return Call("tarnStreamFence",
              [&](Allocator& allocator) { return allocator.FenceStream(stream); });
}

cudaError_t UsePool(tarn::StreamHandle stream, tarnPool_t pool) {
  return Call("tarnCaptureUsePool", [&](Allocator& allocator) {
    return allocator.UsePoolInCapture(stream, Unwrap(pool));
  });
}

// Sets `*pool` to the result of `find(Allocator&)`.
template <typename Find>
cudaError_t GetPool(const char* function, tarnPool_t* pool, Find find) {
  if (pool != nullptr) *pool = nullptr;
  return Call(function, [&](Allocator& allocator) -> Status {
    if (pool == nullptr) return NullArgument("pool");
    TARN_TRY(found, find(allocator));
    *pool = Wrap(*found);
    return {};
  });
}

tarn::Result<tarn::Pool*> CreatePool(Allocator& allocator, std::string_view name, int device,
                                     const char* options) {
  TARN_TRY(parsed, tarn::ParseOptions(options != nullptr ? options : "", allocator.options()));
  if (parsed->profile != allocator.options().profile || parsed->live != allocator.options().live ||
      parsed->host_limit != allocator.options().host_limit) {
    return Status(Code::kInvalidValue,
                  "idle, share, publish, host_limit, timing and the other profiling options are "
                  "the whole process's; set them in TARN_OPTIONS or with tarnConfigure");
  }
  if (device == -1) return allocator.CreateHostPool(*parsed, name);
  if (parsed->overflow) tarn::api::ExpectOverflow(allocator);
  return allocator.CreatePool(DeviceId{device}, *parsed, name);
}

cudaError_t Know(const char* function, tarnKnownStream* known, cudaStream_t stream,
                 tarn::Result<tarn::KnownStream> (Allocator::*find)(tarn::StreamHandle)) {
  return Call(function, [&](Allocator& allocator) -> Status {
    if (known == nullptr) return tarn::api::NullArgument("known");
    TARN_TRY(found, (allocator.*find)(Unwrap(stream, tarn::api::DefaultStream::kLegacy)));
    *known = tarn::api::Wrap(*found);
    return {};
  });
}

}  // namespace

const char* tarnGetLastErrorMessage() { return tarn::api::LastErrorMessage(); }

cudaError_t tarnConfigure(const char* options) {
  return Run(__func__, [&] {
    return options != nullptr ? tarn::api::Configure(options) : NullArgument("options");
  });
}

cudaError_t tarnGetDefaultPool(tarnPool_t* pool, int device) {
  return GetPool(__func__, pool,
                 [&](Allocator& allocator) { return allocator.DefaultPool(DeviceId{device}); });
}

cudaError_t tarnGetHostPool(tarnPool_t* pool) {
  return GetPool(__func__, pool, std::mem_fn(&Allocator::HostPool));
}

cudaError_t tarnPoolCreate(tarnPool_t* pool, int device, const char* options) {
  return GetPool(__func__, pool,
                 [&](Allocator& allocator) { return CreatePool(allocator, {}, device, options); });
}

cudaError_t tarnPoolCreateNamed(tarnPool_t* pool, const char* name, int device,
                                const char* options) {
  return GetPool(__func__, pool, [&](Allocator& allocator) -> tarn::Result<tarn::Pool*> {
    if (name == nullptr) return NullArgument("name");
    if (*name == '\0') return Status(Code::kInvalidValue, "'name' is empty");
    return CreatePool(allocator, name, device, options);
  });
}

cudaError_t tarnPoolFind(tarnPool_t* pool, const char* name) {
  return GetPool(__func__, pool, [&](Allocator& allocator) -> tarn::Result<tarn::Pool*> {
    if (name == nullptr) return NullArgument("name");
    return allocator.FindPool(name);
  });
}

cudaError_t tarnPoolEnableAccess(tarnPool_t pool, int peer_device) {
  return Call(__func__, [&](Allocator& allocator) {
    return allocator.EnableAccess(Unwrap(pool), DeviceId{peer_device});
  });
}

cudaError_t tarnPoolSetLimit(tarnPool_t pool, size_t limit) {
  return Call(__func__, [&](Allocator& allocator) {
    return allocator.SetLimit(Unwrap(pool), tarn::Bytes(limit));
  });
}

cudaError_t tarnPoolPause(tarnPool_t pool, tarnPauseMode mode) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    const auto number = std::bit_cast<int>(mode);  // A C program may pass any.
    if (number != tarnPauseKeep && number != tarnPauseDrop) {
      return {Code::kInvalidValue,
              fmt::format("mode {} is not tarnPauseKeep or tarnPauseDrop", number)};
    }
    return allocator.Pause(Unwrap(pool), static_cast<tarn::PauseMode>(number));
  });
}

cudaError_t tarnPoolResume(tarnPool_t pool) {
  return Call(__func__, [&](Allocator& allocator) { return allocator.Resume(Unwrap(pool)); });
}

cudaError_t tarnReadPaused(void* to, const void* ptr, size_t size, int* is_paused) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (to == nullptr) return NullArgument("to");
    if (is_paused == nullptr) return NullArgument("is_paused");
    TARN_TRY(read, allocator.ReadPaused({tarn::Address::Of(ptr), tarn::Bytes(size)}, to));
    *is_paused = *read ? 1 : 0;
    return {};
  });
}

cudaError_t tarnPoolReleaseHostBuffers(tarnPool_t pool) {
  return Call(__func__,
              [&](Allocator& allocator) { return allocator.ReleaseHostBuffers(Unwrap(pool)); });
}

cudaError_t tarnPoolDestroy(tarnPool_t pool) {
  return Release(
      __func__, [&](Allocator& allocator) { return allocator.DestroyPool(Unwrap(pool)); },
      [](Allocator&) {});
}

TARN_DEFINE_FOR_BOTH_STREAMS(tarnCaptureUsePool, (cudaStream_t stream, tarnPool_t pool),
                             UsePool(Unwrap(stream, zero), pool));

cudaError_t tarnDeviceFence() {
  return Call(__func__, [](Allocator& allocator) { return allocator.FenceDevice(); });
}

cudaError_t tarnWillCapture() {
  return Call(__func__, [](Allocator& allocator) {
    allocator.WillCapture();
    return Status();
  });
}

cudaError_t tarnDidCapture() { return Call(__func__, std::mem_fn(&Allocator::DidCapture)); }

cudaError_t tarnStreamCreate(cudaStream_t* stream, unsigned int flags, int priority) {
  return Call(__func__, [&](Allocator&) -> Status {
    if (stream == nullptr) return NullArgument("stream");
    *stream = nullptr;
    if (flags != cudaStreamDefault && flags != cudaStreamNonBlocking) {
      return {Code::kInvalidValue,
              fmt::format("flags {} are not cudaStreamDefault or cudaStreamNonBlocking", flags)};
    }
    const auto kind =
        flags == cudaStreamDefault ? tarn::StreamKind::kBlocking : tarn::StreamKind::kNonBlocking;
    tarn::Driver& driver = tarn::api::TheDriver();
    tarn::StreamHandle created{};
    TARN_RETURN_IF_ERROR(
        driver.Check(driver.CreateStream(kind, priority, created), "creating a stream"));
    *stream = reinterpret_cast<cudaStream_t>(created);
    return {};
  });
}

TARN_DEFINE_FOR_BOTH_STREAMS(tarnStreamFence, (cudaStream_t stream), Fence(Unwrap(stream, zero)));

cudaError_t tarnStreamIdentify(tarnKnownStream* known, cudaStream_t stream) {
  return Know(__func__, known, stream, &Allocator::Identify);
}

cudaError_t tarnStreamPromise(tarnKnownStream* known, cudaStream_t stream) {
  return Know(__func__, known, stream, &Allocator::Promise);
}

cudaError_t tarnStreamDestroy(cudaStream_t stream) {
  const tarn::StreamHandle handle = Unwrap(stream, tarn::api::DefaultStream::kLegacy);
  return Release(
      __func__, [&](Allocator& allocator) { return allocator.DestroyStream(handle); },
      [](Allocator&) {});
}

TARN_DEFINE_FOR_BOTH_STREAMS(tarnStreamSetName, (cudaStream_t stream, const char* name),
                             SetName(Unwrap(stream, zero), name));
