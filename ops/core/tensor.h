// Arrays on the device.
#ifndef TARN_OPS_CORE_TENSOR_H_
#define TARN_OPS_CORE_TENSOR_H_

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "ops/core/context.h"
#include "ops/core/shape.h"
#include "ops/core/storage.h"

namespace tarn::ops {

// Dense, row-major float32. It is used and freed only on the stream of the context that made it,
// which makes it safe to drop while its ops are still queued.
class Tensor {
 public:
  Tensor(Context& context, const Shape& shape, Fill fill = Fill::kNone);

  const Shape& shape() const { return shape_; }
  float* data() { return static_cast<float*>(storage_.data()); }
  const float* data() const { return static_cast<const float*>(storage_.data()); }
  cudaStream_t stream() const { return storage_.stream(); }

  // Throws unless `shape` has as many elements.
  void Reshape(const Shape& shape);

 private:
  Shape shape_;
  Storage storage_;
};

// Throws, naming `op`, unless `context` made every operand.
void CheckOperands(std::string_view op, const Context& context,
                   std::initializer_list<const Tensor*> operands);

// `values` is pageable memory, which the caller may change as soon as this returns.
Tensor Upload(Context& context, const Shape& shape, std::span<const float> values);

// Waits for the context's stream.
std::vector<float> Download(Context& context, const Tensor& tensor);

}  // namespace tarn::ops

#endif  // TARN_OPS_CORE_TENSOR_H_
