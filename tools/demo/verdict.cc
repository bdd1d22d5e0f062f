#include "tools/demo/verdict.h"

#include <cmath>
#include <limits>

namespace tarn::demo {

double RelativeError(std::span<const float> values, std::span<const float> reference) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (values.size() != reference.size()) return kInfinity;
  double squared_error = 0;
  double squared_norm = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double expected = reference[i];
    squared_error += (values[i] - expected) * (values[i] - expected);
    squared_norm += expected * expected;
  }
  const double error = std::sqrt(squared_error / squared_norm);
  return std::isnan(error) ? kInfinity : error;
}

}  // namespace tarn::demo
