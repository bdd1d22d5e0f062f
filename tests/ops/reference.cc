#include "tests/ops/reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

namespace tarn::ops::reference {
namespace {

using Place = std::array<int, 4>;

// In row-major order.
std::vector<Place> Places(const Array& array) {
  std::vector<Place> places;
  for (int i = 0; i < array.shape.elements(); ++i) {
    const int width = array.Extent(3);
    const int area = array.Extent(2) * width;
    places.push_back({i / area / array.Extent(1), array.ChannelOf(i), i % area / width, i % width});
  }
  return places;
}

// The indices of the elements that the array has, from `first` up to but not including `last`.
std::vector<int> Box(const Array& array, Place first, Place last) {
  std::vector<int> indices;
  for (int c = std::max(first[1], 0); c < std::min(last[1], array.Extent(1)); ++c) {
    for (int y = std::max(first[2], 0); y < std::min(last[2], array.Extent(2)); ++y) {
      for (int x = std::max(first[3], 0); x < std::min(last[3], array.Extent(3)); ++x) {
        indices.push_back(array.Index(first[0], c, y, x));
      }
    }
  }
  return indices;
}

double At(const Array& matrix, Transpose transpose, int row, int column) {
  return matrix[transpose == Transpose::kYes ? matrix.Index(column, row)
                                             : matrix.Index(row, column)];
}

// NOLINTBEGIN(bugprone-random-generator-seed): failures must repeat.
std::mt19937& Engine() {
  static std::mt19937 engine;
  return engine;
}

}  // namespace

void Reseed() { Engine().seed(); }
// NOLINTEND(bugprone-random-generator-seed)

Array Random(const Shape& shape, DataType type) {
  std::uniform_real_distribution<float> uniform(-1, 1);
  Array array(shape);
  for (double& value : array.values) {
    value = uniform(Engine());
    if (type != DataType::kFloat32) value = std::round(value * 128) / 128;
  }
  return array;
}

Array Map(const Array& a, const Array& b, const std::function<double(double, double)>& function) {
  Array result(a.shape);
  std::ranges::transform(a.values, b.values, result.values.begin(), function);
  return result;
}

double RelativeError(const std::vector<float>& values, const Array& expected) {
  if (values.size() != expected.values.size()) return NAN;
  double error = 0;
  double magnitude = std::numeric_limits<double>::min();
  for (int i = 0; i < expected.shape.elements(); ++i) {
    if (std::isnan(values[i] - expected[i])) return NAN;
    error = std::max(error, std::abs(values[i] - expected[i]));
    magnitude = std::max(magnitude, std::abs(expected[i]));
  }
  return error / magnitude;
}

Array Product(const Array& a, Transpose transpose_a, const Array& b, Transpose transpose_b,
              const Array& c, Scaling scaling) {
  Array result(c.shape);
  for (const auto [row, column, y, x] : Places(c)) {
    double sum = 0;
    for (int i = 0; i < a.shape.elements() / c.shape[0]; ++i) {
      sum += At(a, transpose_a, row, i) * At(b, transpose_b, i, column);
    }
    result[c.Index(row, column)] = scaling.alpha * sum + scaling.beta * c[c.Index(row, column)];
  }
  return result;
}

Array Concatenate(const Array& a, const Array& b, size_t axis) {
  Array whole(a.shape.With(axis, a.shape[axis] + b.shape[axis]));
  int i = 0;
  for (Place place : Places(whole)) {
    const Array& part = place[axis] < a.shape[axis] ? a : b;
    if (&part == &b) place[axis] -= a.shape[axis];
    whole[i++] = part[part.Index(place[0], place[1], place[2], place[3])];
  }
  return whole;
}

Results Convolve(const Array& x, const Array& filter, const ConvolutionOptions& options,
                 const Array& dy) {
  Results results{Array(dy.shape), Array(x.shape), Array(filter.shape)};
  const std::vector<Place> taps = Places(Array(filter.shape.With(0, 1)));
  for (const auto [n, k, p, q] : Places(dy)) {
    const int output = dy.Index(n, k, p, q);
    const int group = k / (filter.shape[0] / options.groups);
    for (const auto [zero, c, r, s] : taps) {
      const int row =
          p * options.stride.height + r * options.dilation.height - options.padding.height;
      const int column =
          q * options.stride.width + s * options.dilation.width - options.padding.width;
      if (row < 0 || row >= x.shape[2] || column < 0 || column >= x.shape[3]) continue;
      const int input = x.Index(n, group * filter.shape[1] + c, row, column);
      const int weight = filter.Index(k, c, r, s);
      results.y[output] += x[input] * filter[weight];
      results.dx[input] += dy[output] * filter[weight];
      results.dweight[weight] += dy[output] * x[input];
    }
  }
  return results;
}

Results Pool(const Array& x, const PoolingOptions& options, const Array& dy) {
  Results results{Array(dy.shape), Array(x.shape)};
  for (const auto [n, c, p, q] : Places(dy)) {
    const int top = p * options.stride.height - options.padding.height;
    const int left = q * options.stride.width - options.padding.width;
    const int bottom = std::min(top + options.window.height, x.shape[2] + options.padding.height);
    const int right = std::min(left + options.window.width, x.shape[3] + options.padding.width);
    std::vector<int> window = Box(x, {n, c, top, left}, {n, c + 1, bottom, right});
    double share = 1.0 / ((bottom - top) * (right - left));
    if (options.kind == Pooling::kMax) {
      window = {*std::ranges::max_element(window, {}, [&](int i) { return x[i]; })};
      share = 1;
    }
    for (const int i : window) {
      results.y[dy.Index(n, c, p, q)] += share * x[i];
      results.dx[i] += share * dy[dy.Index(n, c, p, q)];
    }
  }
  return results;
}

Results Softmax(const Array& x, const Array& dy) {
  Results results{Array(x.shape), Array(x.shape)};
  for (const auto [n, c, p, q] : Places(x)) {
    if (c != 0) continue;
    const std::vector<int> classes = Box(x, {n, 0, p, q}, {n, x.shape[1], p + 1, q + 1});
    double total = 0;
    double expected = 0;
    for (const int i : classes) total += std::exp(x[i]);
    for (const int i : classes) results.y[i] = std::exp(x[i]) / total;
    for (const int i : classes) expected += dy[i] * results.y[i];
    for (const int i : classes) results.dx[i] = results.y[i] * (dy[i] - expected);
  }
  return results;
}

Results CrossEntropy(const Array& logits, const std::vector<int>& labels, double dy) {
  const Array chances = Softmax(logits, logits).y;
  Results results{Array(Shape()), Array(logits.shape)};
  for (const auto [n, c, p, q] : Places(logits)) {
    const int i = logits.Index(n, c);
    if (c == labels[n]) results.y[0] -= std::log(chances[i]) / logits.shape[0];
    results.dx[i] = dy * (chances[i] - (c == labels[n] ? 1 : 0)) / logits.shape[0];
  }
  return results;
}

Results LocalNorm(const Array& x, const LocalNormOptions& options, Window window, const Array& dy) {
  Results results{Array(x.shape), Array(x.shape)};
  const int deep = window == Window::kChannels ? options.size / 2 : 0;
  const int wide = window == Window::kPixels ? options.size / 2 : 0;
  const double weight = options.alpha / std::pow(options.size, window == Window::kPixels ? 2 : 1);
  for (const auto [n, c, p, q] : Places(x)) {
    const int i = x.Index(n, c, p, q);
    const std::vector<int> neighbours =
        Box(x, {n, c - deep, p - wide, q - wide}, {n, c + deep + 1, p + wide + 1, q + wide + 1});
    double base = options.k;
    for (const int j : neighbours) base += weight * x[j] * x[j];
    results.y[i] = x[i] / std::pow(base, options.beta);
    results.dx[i] += dy[i] / std::pow(base, options.beta);
    for (const int j : neighbours) {
      results.dx[j] -= dy[i] * results.y[i] * options.beta * 2 * weight * x[j] / base;
    }
  }
  return results;
}

Statistics Measure(const Array& x) {
  Statistics statistics{Array({x.shape[1]}), Array({x.shape[1]})};
  const int count = x.shape.elements() / x.shape[1];
  for (int i = 0; i < x.shape.elements(); ++i) statistics.mean[x.ChannelOf(i)] += x[i] / count;
  for (int i = 0; i < x.shape.elements(); ++i) {
    const int c = x.ChannelOf(i);
    statistics.variance[c] += std::pow(x[i] - statistics.mean[c], 2) / count;
  }
  return statistics;
}

Results BatchNorm(const Array& x, const Array& scale, const Array& bias, const Array& residual,
                  const Statistics& running, const BatchNormOptions& options, const Array& dy) {
  const bool training = options.mode == Mode::kTraining;
  const Statistics used = training ? Measure(x) : running;
  const auto deviation = [&](int c) { return std::sqrt(used.variance[c] + options.epsilon); };
  Results results{Array(x.shape), Array(x.shape), Array(scale.shape), Array(scale.shape), dy};
  Array normal(x.shape);
  for (int i = 0; i < x.shape.elements(); ++i) {
    const int c = x.ChannelOf(i);
    normal[i] = (x[i] - used.mean[c]) / deviation(c);
    results.y[i] = scale[c] * normal[i] + bias[c] + residual[i];
    if (options.activation == Activation::kRelu && results.y[i] <= 0) {
      results.y[i] = results.dresidual[i] = 0;
    }
    results.dweight[c] += results.dresidual[i] * normal[i];
    results.dbias[c] += results.dresidual[i];
  }
  const int count = x.shape.elements() / x.shape[1];
  for (int i = 0; i < x.shape.elements(); ++i) {
    const int c = x.ChannelOf(i);
    const double shared = (results.dbias[c] + normal[i] * results.dweight[c]) / count;
    results.dx[i] = scale[c] / deviation(c) * (results.dresidual[i] - (training ? shared : 0));
  }
  return results;
}

}  // namespace tarn::ops::reference
