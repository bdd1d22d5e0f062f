// The C functions for options, pools, streams and errors.
#include <fmt/format.h>

#include "allocator/api/handles.h"
#include "allocator/api/process.h"

using tarn::Allocator;
using tarn::Code;
using tarn::DeviceId;
using tarn::Status;
using tarn::api::Call;
using tarn::api::NullArgument;
using tarn::api::Run;
using tarn::api::Unwrap;
using tarn::api::Wrap;

namespace {

cudaError_t SetName(tarn::StreamHandle stream, const char* name) {
  return Call("tarnStreamSetName", [&](Allocator& allocator) {
    return name != nullptr ? allocator.NameStream(stream, name) : NullArgument("name");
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
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (pool == nullptr) return NullArgument("pool");
    *pool = nullptr;
    TARN_TRY(found, allocator.DefaultPool(DeviceId{device}));
    *pool = Wrap(*found);
    return {};
  });
}

cudaError_t tarnPoolCreate(tarnPool_t* pool, int device, const char* options) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (pool == nullptr) return NullArgument("pool");
    *pool = nullptr;
    TARN_TRY(parsed, tarn::ParseOptions(options != nullptr ? options : "", allocator.options()));
    if (parsed->timing != allocator.options().timing) {
      return {Code::kInvalidValue, "option 'timing' is the process's; use tarnSetTiming"};
    }
    TARN_TRY(created, allocator.CreatePool(DeviceId{device}, *parsed));
    *pool = Wrap(*created);
    return {};
  });
}

cudaError_t tarnPoolDestroy(tarnPool_t pool) {
  return Call(__func__, [&](Allocator& allocator) { return allocator.DestroyPool(Unwrap(pool)); });
}

cudaError_t tarnStreamCreate(cudaStream_t* stream, unsigned int flags, int priority) {
  return Run(__func__, [&]() -> Status {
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

cudaError_t tarnStreamDestroy(cudaStream_t stream) {
  return Call(__func__, [&](Allocator& allocator) {
    return allocator.DestroyStream(Unwrap(stream, tarn::api::DefaultStream::kLegacy));
  });
}

TARN_DEFINE_FOR_BOTH_STREAMS(tarnStreamSetName, (cudaStream_t stream, const char* name),
                             SetName(Unwrap(stream, zero), name));
