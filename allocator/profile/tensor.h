// A block that a framework counts as its own. tarn/tensors.h has the contracts.
#ifndef TARN_ALLOCATOR_PROFILE_TENSOR_H_
#define TARN_ALLOCATOR_PROFILE_TENSOR_H_

#include <cstdint>
#include <memory>

#include "allocator/base/units.h"
#include "allocator/driver/driver.h"

namespace tarn {

// Where a block was allocated, in the catalog. Zero is the site with neither a tag nor a stack.
enum class SiteId : uint32_t {};

// Stands for the site of a tensor that was too small to be worth finding one for.
inline constexpr SiteId kUntraced{UINT32_MAX};

// The framework's own object, which Tarn only keeps alive. It may be null.
using Note = std::shared_ptr<void>;

struct Tensor {
  Address start;
  Bytes size;       // Rounded up.
  Bytes requested;  // Before that.
  StreamHandle stream{};
  DeviceId device{};
  SiteId site{};
  bool is_foreign = false;  // Another allocator placed it.
  bool is_paused = false;
  Note note;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_TENSOR_H_
