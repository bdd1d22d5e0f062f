#include "ops/core/timed_op.h"

#include <string>

namespace tarn::ops {

ScopedOp TimeOp(const Context& context, const OpCost& cost) {
  std::string shapes;
  uint64_t elements = Elements(cost.output) * (cost.reads_output ? 2 : 1);
  for (const Tensor* input : cost.inputs) {
    shapes.append(input->shape().ToString()).append(" ");
    elements += Elements(*input);
  }
  shapes.append("-> ").append(cost.output.shape().ToString());
  return {{.name = cost.name,
           .shapes = shapes.c_str(),
           .algorithm = cost.algorithm,
           .storage_precision = tarnPrecisionFp32,
           .compute_precision = tarnPrecisionFp32,
           .flops = 2 * cost.multiply_adds,
           .bytes = elements * sizeof(float)},
          context.stream()};
}

}  // namespace tarn::ops
