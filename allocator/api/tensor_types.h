// The types of tarn/tensors.h as the allocator's.
#ifndef TARN_ALLOCATOR_API_TENSOR_TYPES_H_
#define TARN_ALLOCATOR_API_TENSOR_TYPES_H_

#include <memory>
#include <utility>

#include "allocator/api/handles.h"
#include "allocator/api/process.h"
#include "tarn/tensors.h"

namespace tarn::api {

// It cannot throw, so a call takes its note first, and releases it however it ends.
class OwnedNote {
 public:
  explicit OwnedNote(tarnNote note)
      : data_(note.data, note.release != nullptr ? note.release : +[](void*) {}) {}

  Note Share() { return data_ != nullptr ? Note(std::move(data_)) : nullptr; }

 private:
  std::unique_ptr<void, void (*)(void*)> data_;
};

inline Result<DeviceId> UnwrapDevice(int device) {
  if (device == -1) return kHost;
  TARN_RETURN_IF_ERROR(CheckDeviceNumber(DeviceId{device}));
  return DeviceId{device};
}

inline Result<Tensor> Unwrap(const tarnTensor* tensor) {
  if (tensor == nullptr) return NullArgument("tensor");
  TARN_TRY(device, UnwrapDevice(tensor->device));
  return Tensor{.start = Address::Of(tensor->ptr),
                .size = Bytes(tensor->size),
                .requested = Bytes(tensor->requested),
                .stream = Unwrap(tensor->stream, DefaultStream::kLegacy),
                .device = *device,
                .site = SiteId{tensor->site},
                .is_foreign = tensor->is_foreign != 0};
}

inline tarnTensor Wrap(const Tensor& tensor) {
  return {
      tensor.start.pointer(),   tensor.size.count(),
      tensor.requested.count(), WrapAsZero(tensor.stream),
      Wrap(tensor.device),      tensor.is_foreign ? 1 : 0,
      tensor.is_paused ? 1 : 0, tensor.site == kUntraced ? 0 : static_cast<tarnSite>(tensor.site),
      tensor.note.get()};
}

}  // namespace tarn::api

#endif  // TARN_ALLOCATOR_API_TENSOR_TYPES_H_
