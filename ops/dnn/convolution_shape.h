// The geometry of a two-dimensional convolution.
#ifndef TARN_OPS_DNN_CONVOLUTION_SHAPE_H_
#define TARN_OPS_DNN_CONVOLUTION_SHAPE_H_

#include "ops/core/shape.h"

namespace tarn::ops {

// The same along the height and the width.
struct ConvolutionOptions {
  int stride = 1;
  int padding = 0;  // Zeros on each side.
  int dilation = 1;
};

// From [batch, channels, height, width] and [filters, channels, height, width], gives
// [batch, filters, height, width]. Throws if they and the options do not fit together.
Shape ConvolutionOutputShape(const Shape& input, const Shape& filter,
                             const ConvolutionOptions& options);

}  // namespace tarn::ops

#endif  // TARN_OPS_DNN_CONVOLUTION_SHAPE_H_
