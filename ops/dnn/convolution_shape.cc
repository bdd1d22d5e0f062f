#include "ops/dnn/convolution_shape.h"

#include <fmt/format.h>

#include <climits>
#include <cstdint>
#include <string_view>

#include "ops/core/check.h"

namespace tarn::ops {

Shape ConvolutionOutputShape(const Shape& input, const Shape& filter,
                             const ConvolutionOptions& options) {
  const auto refuse = [&](std::string_view fault) {
    Refuse("convolution", fmt::format("input {}, filter {}, stride {}, padding {}, dilation {}: {}",
                                      input.ToString(), filter.ToString(), options.stride,
                                      options.padding, options.dilation, fault));
  };
  if (input.rank() != 4 || filter.rank() != 4) refuse("each needs four axes");
  if (input[1] != filter[1]) refuse("their channels differ");
  if (options.stride < 1 || options.dilation < 1 || options.padding < 0) {
    refuse("stride and dilation must be positive, and padding must not be negative");
  }
  const auto extent = [&](size_t axis) {
    const int64_t padded = input[axis] + 2 * int64_t{options.padding};
    const int64_t window = int64_t{options.dilation} * (filter[axis] - 1) + 1;
    if (padded > INT_MAX) refuse("the padded input is too large");
    if (window > padded) refuse("the filter is larger than the padded input");
    return static_cast<int>((padded - window) / options.stride + 1);
  };
  return {input[0], filter[0], extent(2), extent(3)};
}

}  // namespace tarn::ops
