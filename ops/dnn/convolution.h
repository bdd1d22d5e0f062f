// Convolution on cuDNN.
#ifndef TARN_OPS_DNN_CONVOLUTION_H_
#define TARN_OPS_DNN_CONVOLUTION_H_

#include <cudnn.h>

#include <cstddef>

#include "ops/core/context.h"
#include "ops/core/owned.h"
#include "ops/core/shape.h"
#include "ops/core/tensor.h"
#include "ops/dnn/convolution_shape.h"

namespace tarn::ops {

// The plan for one pair of shapes. As in neural networks, the filter is not flipped. It computes in
// float32, not TF32.
class Convolution {
 public:
  Convolution(Context& context, const Shape& input, const Shape& filter,
              const ConvolutionOptions& options = {});

  const Shape& output_shape() const { return output_shape_; }
  size_t workspace_size() const { return workspace_size_; }

  // Queued and timed on the context's stream. The workspace is allocated for this call only.
  Tensor Forward(Context& context, const Tensor& input, const Tensor& filter) const;

 private:
  using TensorDescriptor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

  static TensorDescriptor Describe(const Shape& shape);
  void ChooseAlgorithm(cudnnHandle_t handle);

  Shape input_shape_;
  Shape filter_shape_;
  Shape output_shape_;
  TensorDescriptor input_;
  TensorDescriptor output_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> filter_;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_;
  cudnnConvolutionFwdAlgo_t algorithm_{};
  size_t workspace_size_ = 0;
};

}  // namespace tarn::ops

#endif  // TARN_OPS_DNN_CONVOLUTION_H_
