// Linear algebra on cuBLAS, computed in float32. Each op is queued and timed on its context's
// stream, and throws if the shapes do not fit.
#ifndef TARN_OPS_BLAS_BLAS_H_
#define TARN_OPS_BLAS_BLAS_H_

#include <cstdint>

#include "ops/core/context.h"
#include "ops/core/tensor.h"

namespace tarn::ops {

enum class Transpose : uint8_t { kNo, kYes };

// output = alpha * product + beta * output. With beta = 0 the output is not read.
struct Scaling {
  float alpha = 1;
  float beta = 0;
};

// The product is a * b, each transposed as asked. `c` is neither of them.
void Gemm(Context& context, const Tensor& a, Transpose transpose_a, const Tensor& b,
          Transpose transpose_b, Tensor& c, Scaling scaling = {});

// The product is a * x, with `a` transposed as asked. `y` is not `x`.
void Gemv(Context& context, const Tensor& a, Transpose transpose, const Tensor& x, Tensor& y,
          Scaling scaling = {});

// y += alpha * x, for two tensors of any one shape.
void Axpy(Context& context, float alpha, const Tensor& x, Tensor& y);

// The sum of x * y over all elements, as a tensor of rank 0.
Tensor Dot(Context& context, const Tensor& x, const Tensor& y);

}  // namespace tarn::ops

#endif  // TARN_OPS_BLAS_BLAS_H_
