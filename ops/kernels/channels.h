// Kernels that work channel by channel: sums, biases and batch normalisation. The channels are a
// tensor's second axis, and every array with one value for each is fp32.
#ifndef TARN_OPS_KERNELS_CHANNELS_H_
#define TARN_OPS_KERNELS_CHANNELS_H_

#include "tarn/ops/batch_norm.hpp"
#include "tarn/ops/context.hpp"
#include "tarn/ops/tensor.hpp"

namespace tarn::ops::kernels {

// y = (x - mean) * scale / deviation + bias + residual, and then ReLU if asked. What is null is
// left out, but `bias` is required. At most one of `inverse_deviation` and `variance` is given.
struct Affine {
  const float* mean = nullptr;
  const float* inverse_deviation = nullptr;
  const float* variance = nullptr;
  float epsilon = 0;
  const float* scale = nullptr;
  const float* bias = nullptr;
  Activation activation = Activation::kNone;
};

// Sums take their workspace from the context, and add in a fixed order.
void SumChannels(Context& context, const Tensor& x, float factor, const Tensor& sums);

// Also moves the running statistics, if there are any.
void MeasureChannels(Context& context, const BatchNormWeights& weights,
                     const BatchNormSaved& saved);

void ApplyAffine(Context& context, const Tensor& x, const Affine& affine, const Tensor& residual,
                 const Tensor& y);

// Where `saved` has no y, ReLU's mask is computed again from x.
void BatchNormBackward(Context& context, const Tensor& dy, const BatchNormSaved& saved,
                       const Affine& affine, const BatchNormGradients& gradients);

}  // namespace tarn::ops::kernels

#endif  // TARN_OPS_KERNELS_CHANNELS_H_
