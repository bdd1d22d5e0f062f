// The ops in float64 on the host, written for plainness.
#ifndef TARN_TESTS_OPS_REFERENCE_H_
#define TARN_TESTS_OPS_REFERENCE_H_

#include <functional>
#include <vector>

#include "tarn/ops/batch_norm.hpp"
#include "tarn/ops/blas.hpp"
#include "tarn/ops/convolution.hpp"
#include "tarn/ops/local_norm.hpp"
#include "tarn/ops/pooling.hpp"

namespace tarn::ops::reference {

// Row-major.
struct Array {
  Array() = default;
  explicit Array(const Shape& shape) : shape(shape), values(shape.elements()) {}

  // Missing axes have an extent of 1.
  int Extent(size_t axis) const { return axis < shape.rank() ? shape[axis] : 1; }
  int Index(int n, int c, int y = 0, int x = 0) const {
    return ((n * Extent(1) + c) * Extent(2) + y) * Extent(3) + x;
  }
  int ChannelOf(int index) const { return index / (Extent(2) * Extent(3)) % Extent(1); }
  double& operator[](int index) { return values[index]; }
  double operator[](int index) const { return values[index]; }

  Shape shape;
  std::vector<double> values;
};

// Starts Random again, so that a test gets the same values alone as after others.
void Reseed();

// Uniform in [-1, 1], different at each call, and exact in `type`.
Array Random(const Shape& shape, DataType type = DataType::kFloat32);

Array Map(const Array& a, const Array& b, const std::function<double(double, double)>& function);

// The largest difference over the largest expected magnitude, or NaN.
double RelativeError(const std::vector<float>& values, const Array& expected);

// `b` and `c` may be vectors, which count as one column.
Array Product(const Array& a, Transpose transpose_a, const Array& b, Transpose transpose_b,
              const Array& c, Scaling scaling);

Array Concatenate(const Array& a, const Array& b, size_t axis);

// An op's output, and the gradients of its operands given the output's.
struct Results {
  Array y;
  Array dx;
  Array dweight;  // Of the filter, or of the scale.
  Array dbias;
  Array dresidual;
};

Results Convolve(const Array& x, const Array& filter, const ConvolutionOptions& options,
                 const Array& dy);
Results Pool(const Array& x, const PoolingOptions& options, const Array& dy);
Results Softmax(const Array& x, const Array& dy);
Results CrossEntropy(const Array& logits, const std::vector<int>& labels, double dy);

enum class Window : uint8_t { kChannels, kPixels };
Results LocalNorm(const Array& x, const LocalNormOptions& options, Window window, const Array& dy);

struct Statistics {
  Array mean;
  Array variance;
};

// The variance is biased.
Statistics Measure(const Array& x);

// Training ignores `running`.
Results BatchNorm(const Array& x, const Array& scale, const Array& bias, const Array& residual,
                  const Statistics& running, const BatchNormOptions& options, const Array& dy);

}  // namespace tarn::ops::reference

#endif  // TARN_TESTS_OPS_REFERENCE_H_
