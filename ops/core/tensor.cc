#include "ops/core/tensor.h"

#include <fmt/format.h>

#include <utility>

#include "ops/core/check.h"
#include "tarn/profile.hpp"

namespace tarn::ops {

Tensor::Tensor(Context& context, const Shape& shape, Fill fill)
    : shape_(shape), storage_(context.Allocate(shape.elements() * sizeof(float), fill)) {}

void Tensor::Reshape(const Shape& shape) {
  if (shape.elements() != shape_.elements()) {
    Refuse("reshape", fmt::format("{} cannot become {}", shape_.ToString(), shape.ToString()));
  }
  shape_ = shape;
}

void CheckOperands(std::string_view op, const Context& context,
                   std::initializer_list<const Tensor*> operands) {
  for (const Tensor* operand : operands) {
    if (operand->stream() != context.stream().get()) {
      Refuse(op, fmt::format("operand {} belongs to another context", operand->shape().ToString()));
    }
  }
}

Tensor Upload(Context& context, const Shape& shape, std::span<const float> values) {
  if (std::cmp_not_equal(values.size(), shape.elements())) {
    Refuse("upload", fmt::format("{} values do not fill {}", values.size(), shape.ToString()));
  }
  Tensor tensor(context, shape);
  const ScopedOp op(
      {.name = "upload", .activity = tarnActivityCopyToDevice, .bytes = values.size_bytes()},
      context.stream());
  TARN_OPS_CALL(cudaMemcpyAsync, tensor.data(), values.data(), values.size_bytes(),
                cudaMemcpyHostToDevice, context.stream());
  return tensor;
}

std::vector<float> Download(Context& context, const Tensor& tensor) {
  CheckOperands("download", context, {&tensor});
  std::vector<float> values(tensor.shape().elements());
  {
    const ScopedOp op({.name = "download",
                       .activity = tarnActivityCopyToHost,
                       .bytes = values.size() * sizeof(float)},
                      context.stream());
    TARN_OPS_CALL(cudaMemcpyAsync, values.data(), tensor.data(), values.size() * sizeof(float),
                  cudaMemcpyDeviceToHost, context.stream());
  }
  context.Synchronize();
  return values;
}

}  // namespace tarn::ops
