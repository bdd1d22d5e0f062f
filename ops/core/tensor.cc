#include "tarn/ops/tensor.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "ops/core/check.h"

namespace tarn::ops {
namespace {

TensorSpec Normalised(TensorSpec spec) {
  if (spec.shape.rank() != 4) spec.layout = Layout::kNchw;
  return spec;
}

}  // namespace

Tensor::Tensor(Context& context, const TensorSpec& spec, Fill fill)
    : spec_(Normalised(spec)),
      data_(context.Allocate(spec.bytes(), fill)),
      stream_(context.stream()),
      device_(context.device()) {}

Tensor Tensor::View(void* data, const TensorSpec& spec) {
  const auto refuse = [&](std::string_view fault) {
    Refuse("view", fmt::format("the pointer for {} is {}", spec.ToString(), fault));
  };
  if (data == nullptr) refuse("null");
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(spec.type) != 0) refuse("misaligned");
  cudaPointerAttributes attributes{};
  TARN_OPS_CALL(cudaPointerGetAttributes, &attributes, data);
  if (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged) {
    // A device's block may have overflowed to the host.
    tarnPointerInfo block{};
    if (tarnPointerGetInfo(data, &block) != cudaSuccess || block.base == nullptr ||
        block.device < 0) {
      refuse("not to device memory");
    }
    attributes.device = block.device;
  }
  Tensor view;
  view.spec_ = Normalised(spec);
  view.data_ = std::shared_ptr<void>(std::shared_ptr<void>(), data);
  view.device_ = attributes.device;
  return view;
}

Tensor Tensor::Reshaped(const Shape& shape) const {
  const Shape& old = spec_.shape;
  const bool row_major = layout() == Layout::kNchw || old[1] == 1 || old[2] * old[3] == 1;
  if (shape.elements() != elements() || !row_major) {
    Refuse("reshape", fmt::format("{} cannot become {}", ToString(), shape.ToString()));
  }
  return Part(0, shape);
}

Tensor Tensor::Part(size_t first, const Shape& shape, Layout layout) const {
  const size_t count = data_ ? elements() : 0;
  if (first > count || static_cast<size_t>(shape.elements()) > count - first) {
    Refuse("part", fmt::format("{} has no {} at element {}", ToString(), shape.ToString(), first));
  }
  Tensor part = *this;
  part.spec_ = Normalised({shape, type(), layout});
  part.data_ = std::shared_ptr<void>(data_, data<std::byte>() + first * SizeOf(type()));
  return part;
}

}  // namespace tarn::ops
