// The ops in float64 on the host, written for plainness.
#ifndef TARN_TESTS_OPS_REFERENCE_H_
#define TARN_TESTS_OPS_REFERENCE_H_

#include <vector>

#include "ops/blas/blas.h"
#include "ops/core/shape.h"
#include "ops/dnn/convolution_shape.h"

namespace tarn::ops::reference {

struct Array {
  Shape shape;
  std::vector<float> values;
};

// Uniform in [-1, 1), and different at each call.
Array Random(const Shape& shape);

// `b` and `c` may be vectors, which count as one column.
std::vector<double> Product(const Array& a, Transpose transpose_a, const Array& b,
                            Transpose transpose_b, const Array& c, Scaling scaling);

std::vector<double> Convolve(const Array& input, const Array& filter,
                             const ConvolutionOptions& options);

// |values - expected| / |expected|, or NaN if their sizes differ.
double RelativeError(const std::vector<float>& values, const std::vector<double>& expected);

}  // namespace tarn::ops::reference

#endif  // TARN_TESTS_OPS_REFERENCE_H_
