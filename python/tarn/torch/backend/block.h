// A request, or one of Tarn's tensors, in PyTorch's terms.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "torch_api.h"

namespace tarn::pytorch {

// What PyTorch's history has of an event, and Tarn does not know. It is the data of a tarnNote.
struct Note {
  Context context;
  bool is_kept = false;        // The history is on.
  bool shows_context = false;  // In the history's entry, and not only in a snapshot's block.
  std::string compile_context;
  std::string metadata;
};

struct Block {
  static Block From(const tarnTensor& tensor) {
    const auto* const note = static_cast<const Note*>(tensor.note);
    return {.address = tensor.ptr,
            .requested = tensor.requested,
            .stream = tensor.stream,
            .device = static_cast<DeviceIndex>(tensor.device),
            .site = tensor.site,
            .is_paused = tensor.is_paused != 0,
            .is_private = tensor.is_foreign != 0,
            .context = note != nullptr ? note->context : nullptr};
  }

  // The live ones on a device.
  static std::optional<Block> At(const void* address) {
    constexpr auto kSet = [](const tarnTensor* tensor, void* found) {
      if (tensor->device >= 0) *static_cast<std::optional<Block>*>(found) = From(*tensor);
    };
    std::optional<Block> found;
    tarnTensorAt(address, kSet, &found);
    return found;
  }
  static std::vector<Block> All() {
    constexpr auto kAppend = [](const tarnTensor* tensor, void* list) {
      if (tensor->device >= 0) static_cast<std::vector<Block>*>(list)->push_back(From(*tensor));
    };
    std::vector<Block> list;
    Check(tarnTensorForEach(kAppend, &list));
    return list;
  }

  tarnTensor ForTarn() const {
    return {.ptr = address,
            .size = size(),
            .requested = requested,
            .stream = stream,
            .device = device,
            .is_foreign = is_private ? 1 : 0,
            .site = site};
  }

  // Rounded as by the native allocator, whose alignment and padding some kernels count on.
  size_t size() const {
    constexpr size_t kUnit = 512;
    return (std::min(requested, SIZE_MAX - kUnit) + kUnit - 1) / kUnit * kUnit;
  }

  void* address = nullptr;
  size_t requested = 0;
  cudaStream_t stream = nullptr;
  DeviceIndex device = 0;
  tarnSite site = 0;
  bool is_paused = false;
  bool is_private = false;  // The native allocator cut it from a segment.
  Context context;          // It stays if the history is turned off.
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_
