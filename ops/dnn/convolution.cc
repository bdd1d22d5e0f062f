#include "ops/dnn/convolution.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "ops/core/check.h"
#include "ops/core/timed_op.h"
#include "tarn/error.hpp"

namespace tarn::ops {
namespace {

// cuDNN ranks algorithms by speed alone, and those that use FFTs can ask for gigabytes.
constexpr size_t kMaxWorkspaceSize = size_t{256} << 20;

// By cudnnConvolutionFwdAlgo_t.
constexpr std::array<const char*, CUDNN_CONVOLUTION_FWD_ALGO_COUNT> kAlgorithmNames = {
    "implicit GEMM", "implicit precomputed GEMM", "GEMM", "direct", "FFT", "tiled FFT",
    "Winograd",      "unfused Winograd"};

}  // namespace

Convolution::Convolution(Context& context, const Shape& input, const Shape& filter,
                         const ConvolutionOptions& options)
    : input_shape_(input),
      filter_shape_(filter),
      output_shape_(ConvolutionOutputShape(input, filter, options)) {
  cudnnHandle_t handle = context.cudnn();
  input_ = Describe(input_shape_);
  output_ = Describe(output_shape_);
  Create(filter_, cudnnCreateFilterDescriptor, "cudnnCreateFilterDescriptor");
  TARN_OPS_CALL(cudnnSetFilter4dDescriptor, filter_.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW,
                filter[0], filter[1], filter[2], filter[3]);
  Create(convolution_, cudnnCreateConvolutionDescriptor, "cudnnCreateConvolutionDescriptor");
  TARN_OPS_CALL(cudnnSetConvolution2dDescriptor, convolution_.get(), options.padding,
                options.padding, options.stride, options.stride, options.dilation, options.dilation,
                CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  TARN_OPS_CALL(cudnnSetConvolutionMathType, convolution_.get(), CUDNN_FMA_MATH);
  ChooseAlgorithm(handle);
}

Tensor Convolution::Forward(Context& context, const Tensor& input, const Tensor& filter) const {
  CheckOperands("convolution", context, {&input, &filter});
  if (input.shape() != input_shape_ || filter.shape() != filter_shape_) {
    Refuse("convolution", fmt::format("the plan is for input {} and filter {}, not {} and {}",
                                      input_shape_.ToString(), filter_shape_.ToString(),
                                      input.shape().ToString(), filter.shape().ToString()));
  }
  cudnnHandle_t handle = context.cudnn();
  Tensor output(context, output_shape_);
  const Storage workspace = context.Allocate(workspace_size_);
  const float alpha = 1;
  const float beta = 0;
  const ScopedOp op =
      TimeOp(context, {.name = "convolution",
                       .inputs = {&input, &filter},
                       .output = output,
                       .multiply_adds = Elements(output) * (Elements(filter) / filter_shape_[0]),
                       .algorithm = kAlgorithmNames.at(algorithm_)});
  TARN_OPS_CALL(cudnnConvolutionForward, handle, &alpha, input_.get(), input.data(), filter_.get(),
                filter.data(), convolution_.get(), algorithm_, workspace.data(), workspace.size(),
                &beta, output_.get(), output.data());
  return output;
}

Convolution::TensorDescriptor Convolution::Describe(const Shape& shape) {
  TensorDescriptor descriptor;
  Create(descriptor, cudnnCreateTensorDescriptor, "cudnnCreateTensorDescriptor");
  TARN_OPS_CALL(cudnnSetTensor4dDescriptor, descriptor.get(), CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT,
                shape[0], shape[1], shape[2], shape[3]);
  return descriptor;
}

void Convolution::ChooseAlgorithm(cudnnHandle_t handle) {
  // An algorithm can appear once for each of two math types.
  std::array<cudnnConvolutionFwdAlgoPerf_t, size_t{2} * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> ranked{};
  int count = 0;
  TARN_OPS_CALL(cudnnGetConvolutionForwardAlgorithm_v7, handle, input_.get(), filter_.get(),
                convolution_.get(), output_.get(), static_cast<int>(ranked.size()), &count,
                ranked.data());
  for (const cudnnConvolutionFwdAlgoPerf_t& candidate : std::span(ranked).first(count)) {
    if (candidate.status != CUDNN_STATUS_SUCCESS) continue;
    // The candidate's own figure may be for another math type than the descriptor's.
    const cudnnStatus_t status = cudnnGetConvolutionForwardWorkspaceSize(
        handle, input_.get(), filter_.get(), convolution_.get(), output_.get(), candidate.algo,
        &workspace_size_);
    if (status == CUDNN_STATUS_SUCCESS && workspace_size_ <= kMaxWorkspaceSize) {
      algorithm_ = candidate.algo;
      return;
    }
  }
  throw Error(cudaErrorNotSupported,
              fmt::format("convolution: none of cuDNN's {} algorithms runs input {} and filter {} "
                          "within {} MiB of workspace",
                          count, input_shape_.ToString(), filter_shape_.ToString(),
                          kMaxWorkspaceSize >> 20));
}

}  // namespace tarn::ops
