// The C functions of tarn/tensors.h for the lists, figures and history of all tensors.
#include <bit>
#include <chrono>
#include <string>
#include <utility>

#include "allocator/api/tensor_types.h"
#include "allocator/profile/out_of_memory.h"

namespace tarn::api {
namespace {

// Before Tarn has started there is nothing to count.
template <typename Use>
cudaError_t WithCounts(const char* function, int device, Use use) {
  return Run(function, [&]() -> Status {
    TARN_TRY(place, UnwrapDevice(device));
    if (Allocator* const allocator = RunningOrEnding()) use(allocator->tensors().CountsOn(*place));
    return {};
  });
}

}  // namespace

extern "C" {

TARN_API cudaError_t tarnTensorForEach(void (*visit)(const tarnTensor*, void*), void* user_data) {
  const auto list = [&](Allocator& allocator) {
    if (visit == nullptr) return NullArgument("visit");
    for (const Tensor& each : allocator.tensors().List()) {
      const tarnTensor tensor = Wrap(each);
      visit(&tensor, user_data);
    }
    return Status();
  };
  return Release(__func__, list, list);
}

TARN_API cudaError_t tarnTensorExplain(const char** text, int device) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (text == nullptr) return NullArgument("text");
    TARN_TRY(place, UnwrapDevice(device));
    thread_local std::string explanation;
    explanation =
        ExplainTensors(allocator.tensors().List(), *place, allocator.profiler().catalog());
    *text = explanation.c_str();
    return {};
  });
}

TARN_API cudaError_t tarnTensorAddPool(tarnPool_t pool) {
  return Call(__func__, [&](Allocator&) {
    if (pool == nullptr) return NullArgument("pool");
    Unwrap(pool)->ReserveForTensors();
    return Status();
  });
}

TARN_API cudaError_t tarnTensorAddSegment(const void* ptr, size_t size, int device) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    TARN_TRY(place, UnwrapDevice(device));
    allocator.tensors().AddSegment(Address::Of(ptr), {*place, Bytes(size)});
    return {};
  });
}

TARN_API int tarnTensorRemoveSegment(const void* ptr, size_t* size, int* device) {
  return Ask(__func__, [&](Allocator& allocator) {
    const auto segment = allocator.tensors().RemoveSegment(Address::Of(ptr));
    if (segment && size != nullptr) *size = segment->size.count();
    if (segment && device != nullptr) *device = Wrap(segment->device);
    return segment.has_value();
  });
}

TARN_API cudaError_t tarnTensorGetStats(tarnTensorStats* stats, int device) {
  if (stats == nullptr) return Run(__func__, [] { return NullArgument("stats"); });
  *stats = {};
  return WithCounts(__func__, device, [&](TensorCounts& counts) {
    *stats = std::bit_cast<tarnTensorStats>(counts.Read());
  });
}

TARN_API cudaError_t tarnTensorResetPeaks(int device) {
  return WithCounts(__func__, device, [](TensorCounts& counts) { counts.ResetPeaks(); });
}

TARN_API cudaError_t tarnTensorResetSums(int device) {
  return WithCounts(__func__, device, [](TensorCounts& counts) { counts.ResetSums(); });
}

TARN_API cudaError_t tarnTensorKeepHistory(unsigned kinds, size_t most_events, int clear) {
  const auto keep = [&](Allocator& allocator) {
    allocator.tensors().history().Keep(kinds, most_events);
    if (clear != 0) allocator.tensors().history().Clear();
    return Status();
  };
  return Release(__func__, keep, keep);
}

TARN_API cudaError_t tarnTensorRecord(tarnTensorEventKind kind, const tarnTensor* tensor,
                                      tarnNote note) {
  OwnedNote owned(note);
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (kind != tarnTensorRetried && kind != tarnTensorFailed && kind != tarnTensorAnnotated) {
      return {Code::kInvalidValue, "'kind' is not a retry, a failure or an annotation"};
    }
    TARN_TRY(given, Unwrap(tensor));
    given->note = owned.Share();
    allocator.tensors().Record(static_cast<TensorEvent::Kind>(kind), *std::move(given));
    return {};
  });
}

TARN_API cudaError_t tarnTensorForEachEvent(void (*visit)(const tarnTensorEvent*, void*),
                                            void* user_data) {
  const auto list = [&](Allocator& allocator) {
    if (visit == nullptr) return NullArgument("visit");
    for (const TensorEvent& each : allocator.tensors().history().Read()) {
      const std::chrono::nanoseconds time = each.time.time_since_epoch();
      const tarnTensorEvent event{static_cast<tarnTensorEventKind>(each.kind), time.count(),
                                  Wrap(each.tensor)};
      visit(&event, user_data);
    }
    return Status();
  };
  return Release(__func__, list, list);
}

}  // extern "C"
}  // namespace tarn::api
