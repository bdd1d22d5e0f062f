#include "tests/ops/reference.h"

#include <cmath>
#include <limits>
#include <random>

namespace tarn::ops::reference {
namespace {

double At(const Array& matrix, Transpose transpose, int row, int column) {
  const int width = matrix.shape.rank() == 2 ? matrix.shape[1] : 1;
  return matrix.values.at(transpose == Transpose::kYes ? column * width + row
                                                       : row * width + column);
}

// Zero outside the image.
double At(const Array& images, int image, int channel, int y, int x) {
  const Shape& shape = images.shape;
  if (y < 0 || y >= shape[2] || x < 0 || x >= shape[3]) return 0;
  return images.values.at(((image * shape[1] + channel) * shape[2] + y) * shape[3] + x);
}

// One filter against the window of one image whose corner is at (top, left).
double Window(const Array& input, int image, const Array& filter, int index, int top, int left,
              int dilation) {
  double sum = 0;
  for (int channel = 0; channel < filter.shape[1]; ++channel) {
    for (int y = 0; y < filter.shape[2]; ++y) {
      for (int x = 0; x < filter.shape[3]; ++x) {
        sum += At(filter, index, channel, y, x) *
               At(input, image, channel, top + y * dilation, left + x * dilation);
      }
    }
  }
  return sum;
}

}  // namespace

Array Random(const Shape& shape) {
  static std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  std::uniform_real_distribution<float> uniform(-1, 1);
  Array array{shape, std::vector<float>(shape.elements())};
  for (float& value : array.values) value = uniform(engine);
  return array;
}

std::vector<double> Product(const Array& a, Transpose transpose_a, const Array& b,
                            Transpose transpose_b, const Array& c, Scaling scaling) {
  const int rows = c.shape[0];
  const int depth = a.shape.elements() / rows;
  std::vector<double> result;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < c.shape.elements() / rows; ++column) {
      double sum = 0;
      for (int i = 0; i < depth; ++i) {
        sum += At(a, transpose_a, row, i) * At(b, transpose_b, i, column);
      }
      result.push_back(scaling.alpha * sum + scaling.beta * At(c, Transpose::kNo, row, column));
    }
  }
  return result;
}

std::vector<double> Convolve(const Array& input, const Array& filter,
                             const ConvolutionOptions& options) {
  const auto last_corner = [&](size_t axis) {
    return input.shape[axis] - 1 + options.padding - options.dilation * (filter.shape[axis] - 1);
  };
  std::vector<double> result;
  for (int image = 0; image < input.shape[0]; ++image) {
    for (int index = 0; index < filter.shape[0]; ++index) {
      for (int top = -options.padding; top <= last_corner(2); top += options.stride) {
        for (int left = -options.padding; left <= last_corner(3); left += options.stride) {
          result.push_back(Window(input, image, filter, index, top, left, options.dilation));
        }
      }
    }
  }
  return result;
}

double RelativeError(const std::vector<float>& values, const std::vector<double>& expected) {
  if (values.size() != expected.size()) return std::numeric_limits<double>::quiet_NaN();
  double squared_error = 0;
  double squared_norm = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    squared_error += std::pow(values[i] - expected[i], 2);
    squared_norm += std::pow(expected[i], 2);
  }
  return std::sqrt(squared_error / squared_norm);
}

}  // namespace tarn::ops::reference
