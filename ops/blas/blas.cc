#include "ops/blas/blas.h"

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "ops/core/check.h"
#include "ops/core/timed_op.h"

namespace tarn::ops {
namespace {

// A matrix operand as the product sees it.
struct Factor {
  int rows;
  int columns;
};

Factor AsFactor(std::string_view op, const Tensor& matrix, Transpose transpose) {
  const Shape& shape = matrix.shape();
  if (shape.rank() != 2) Refuse(op, fmt::format("{} is not a matrix", shape.ToString()));
  return transpose == Transpose::kYes ? Factor{shape[1], shape[0]} : Factor{shape[0], shape[1]};
}

std::string Describe(const Tensor& matrix, Transpose transpose) {
  return matrix.shape().ToString() + (transpose == Transpose::kYes ? " transposed" : "");
}

void CheckSameShape(std::string_view op, const Tensor& x, const Tensor& y) {
  if (x.shape() != y.shape()) {
    Refuse(op, fmt::format("{} and {} differ", x.shape().ToString(), y.shape().ToString()));
  }
}

void CheckDistinct(std::string_view op, const Tensor& input, const Tensor& output) {
  if (input.data() == output.data()) Refuse(op, "the output is also an input");
}

// `scalars` is where the next call finds its factors and puts a scalar result.
cublasHandle_t Handle(Context& context, cublasPointerMode_t scalars) {
  cublasHandle_t handle = context.cublas();
  TARN_OPS_CALL(cublasSetPointerMode, handle, scalars);
  return handle;
}

cublasOperation_t Operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

// cuBLAS is column-major, so it sees each matrix transposed: it is asked for c' = b' * a'.
void Gemm(Context& context, const Tensor& a, Transpose transpose_a, const Tensor& b,
          Transpose transpose_b, Tensor& c, Scaling scaling) {
  CheckOperands("gemm", context, {&a, &b, &c});
  CheckDistinct("gemm", a, c);
  CheckDistinct("gemm", b, c);
  const Factor left = AsFactor("gemm", a, transpose_a);
  const Factor right = AsFactor("gemm", b, transpose_b);
  if (left.columns != right.rows || c.shape() != Shape{left.rows, right.columns}) {
    Refuse("gemm", fmt::format("{} times {} does not give {}", Describe(a, transpose_a),
                               Describe(b, transpose_b), c.shape().ToString()));
  }
  cublasHandle_t handle = Handle(context, CUBLAS_POINTER_MODE_HOST);
  const ScopedOp op = TimeOp(context, {.name = "gemm",
                                       .inputs = {&a, &b},
                                       .output = c,
                                       .reads_output = scaling.beta != 0,
                                       .multiply_adds = Elements(c) * left.columns});
  TARN_OPS_CALL(cublasSgemm, handle, Operation(transpose_b == Transpose::kYes),
                Operation(transpose_a == Transpose::kYes), right.columns, left.rows, left.columns,
                &scaling.alpha, b.data(), b.shape()[1], a.data(), a.shape()[1], &scaling.beta,
                c.data(), right.columns);
}

// cuBLAS sees `a` transposed, so it is asked for the opposite operation.
void Gemv(Context& context, const Tensor& a, Transpose transpose, const Tensor& x, Tensor& y,
          Scaling scaling) {
  CheckOperands("gemv", context, {&a, &x, &y});
  CheckDistinct("gemv", x, y);
  const Factor matrix = AsFactor("gemv", a, transpose);
  if (x.shape() != Shape{matrix.columns} || y.shape() != Shape{matrix.rows}) {
    Refuse("gemv", fmt::format("{} times {} does not give {}", Describe(a, transpose),
                               x.shape().ToString(), y.shape().ToString()));
  }
  cublasHandle_t handle = Handle(context, CUBLAS_POINTER_MODE_HOST);
  const ScopedOp op = TimeOp(context, {.name = "gemv",
                                       .inputs = {&a, &x},
                                       .output = y,
                                       .reads_output = scaling.beta != 0,
                                       .multiply_adds = Elements(a)});
  TARN_OPS_CALL(cublasSgemv, handle, Operation(transpose == Transpose::kNo), a.shape()[1],
                a.shape()[0], &scaling.alpha, a.data(), a.shape()[1], x.data(), 1, &scaling.beta,
                y.data(), 1);
}

void Axpy(Context& context, float alpha, const Tensor& x, Tensor& y) {
  CheckOperands("axpy", context, {&x, &y});
  CheckSameShape("axpy", x, y);
  CheckDistinct("axpy", x, y);
  cublasHandle_t handle = Handle(context, CUBLAS_POINTER_MODE_HOST);
  const ScopedOp op = TimeOp(context, {.name = "axpy",
                                       .inputs = {&x},
                                       .output = y,
                                       .reads_output = true,
                                       .multiply_adds = Elements(x)});
  TARN_OPS_CALL(cublasSaxpy, handle, x.shape().elements(), &alpha, x.data(), 1, y.data(), 1);
}

Tensor Dot(Context& context, const Tensor& x, const Tensor& y) {
  CheckOperands("dot", context, {&x, &y});
  CheckSameShape("dot", x, y);
  cublasHandle_t handle = Handle(context, CUBLAS_POINTER_MODE_DEVICE);
  Tensor sum(context, Shape());
  const ScopedOp op = TimeOp(
      context, {.name = "dot", .inputs = {&x, &y}, .output = sum, .multiply_adds = Elements(x)});
  TARN_OPS_CALL(cublasSdot, handle, x.shape().elements(), x.data(), 1, y.data(), 1, sum.data());
  return sum;
}

}  // namespace tarn::ops
