// What the ops decide without a GPU: shapes and errors. Also checks the reference.
#include <gtest/gtest.h>

#include <array>
#include <climits>
#include <functional>

#include "ops/core/check.h"
#include "tarn/ops/concatenation.hpp"
#include "tests/ops/reference.h"
#include "tests/ops/refusal.h"

namespace tarn::ops {
namespace {

using testing::IsSubstring;

TEST(Shape, CountsItsElements) {
  EXPECT_EQ(Shape().elements(), 1);
  EXPECT_EQ(Shape().ToString(), "[]");
  EXPECT_EQ(Shape({2, 3, 5}).elements(), 30);
  EXPECT_EQ(Shape({2, 3, 5}).ToString(), "[2, 3, 5]");
  EXPECT_EQ(Shape({INT_MAX}).elements(), INT_MAX);
  EXPECT_NE(Shape({6}), Shape({6, 1}));
}

TEST(Shape, RefusesWhatTheLibrariesCannotDescribe) {
  EXPECT_EQ(MessageOf([] { return Shape{4, 0}; }),
            "shape: [4, 0] has an extent that is not positive");
  EXPECT_EQ(MessageOf([] { return Shape{1, 1, 1, 1, 1}; }),
            "shape: [1, 1, 1, 1, 1] has more than 4 axes");
  EXPECT_EQ(MessageOf([] { return Shape{65536, 32768}; }),
            "shape: [65536, 32768] has more than 2147483647 elements");
}

TEST(ConvolutionShape, FollowsStridePaddingAndDilation) {
  EXPECT_EQ(ConvolutionOutputShape({32, 3, 224, 224}, {64, 3, 7, 7}, {.stride = 2, .padding = 3}),
            Shape({32, 64, 112, 112}));
  EXPECT_EQ(ConvolutionOutputShape({1, 2, 9, 12}, {5, 2, 3, 2}, {.dilation = 4}),
            Shape({1, 5, 1, 8}));
  EXPECT_EQ(ConvolutionOutputShape({1, 6, 9, 9}, {9, 2, 3, 3}, {.stride = {1, 2}, .groups = 3}),
            Shape({1, 9, 7, 4}));
}

TEST(ConvolutionShape, NamesTheOperandsAndTheFault) {
  const auto message = [](const Shape& filter, const ConvolutionOptions& options) {
    return MessageOf([&] { ConvolutionOutputShape({1, 3, 8, 8}, filter, options); });
  };
  EXPECT_EQ(message({4, 2, 3, 3}, {}),
            "convolution: input [1, 3, 8, 8], filter [4, 2, 3, 3], stride 1, padding 0, "
            "dilation 1, groups 1: their channels differ");
  EXPECT_PRED_FORMAT2(IsSubstring, "four axes", message({3, 3}, {}));
  EXPECT_PRED_FORMAT2(IsSubstring, "must be positive", message({4, 3, 3, 3}, {.stride = 0}));
  EXPECT_PRED_FORMAT2(IsSubstring, "is larger", message({4, 3, 3, 3}, {.dilation = 4}));
  EXPECT_PRED_FORMAT2(IsSubstring, "too large", message({4, 3, 3, 3}, {.padding = INT_MAX}));
  EXPECT_PRED_FORMAT2(IsSubstring, "do not divide", message({4, 1, 3, 3}, {.groups = 3}));
}

TEST(PoolingShape, RoundsAsPyTorchDoes) {
  const auto side = [](int input, const PoolingOptions& options) {
    return PoolingOutputShape({1, 1, input, input}, options)[3];
  };
  EXPECT_EQ(side(112, {.window = 3, .stride = 2}), 55);
  EXPECT_EQ(side(112, {.window = 3, .stride = 2, .rounding = Rounding::kUp}), 56);
  EXPECT_EQ(side(5, {.window = 2, .padding = 1, .rounding = Rounding::kUp}), 3);
  EXPECT_EQ(side(1, {.window = 2, .rounding = Rounding::kUp}), 1);
  EXPECT_EQ(MessageOf([&] { side(1, {.window = {2, 1}}); }),
            "pooling: input [1, 1, 1, 1], window 2x1, stride 2x1, padding 0: the window is larger "
            "than the padded input");
  EXPECT_PRED_FORMAT2(IsSubstring, "half", MessageOf([&] { side(9, {.padding = 2}); }));
  EXPECT_PRED_FORMAT2(IsSubstring, "positive", MessageOf([&] { side(9, {.stride = 0}); }));
}

TEST(ConcatenatedShape, GrowsAlongOneAxis) {
  const std::array<Shape, 2> parts = {Shape{2, 3, 5}, Shape{2, 4, 5}};
  EXPECT_EQ(ConcatenatedShape(parts, 1), Shape({2, 7, 5}));
  EXPECT_EQ(MessageOf([&] { ConcatenatedShape(parts, 0); }),
            "concatenate: [2, 3, 5] and [2, 4, 5] differ in more than axis 0");
  EXPECT_EQ(MessageOf([&] { ConcatenatedShape(parts, 3); }),
            "concatenate: [2, 3, 5] has no axis 3");
  EXPECT_EQ(MessageOf([&] { ConcatenatedShape({}, 0); }), "concatenate: there are no parts");
}

TEST(Check, NamesTheCallAndTheLibrarysCause) {
  EXPECT_PRED_FORMAT2(IsSubstring, "cublasSetStream: CUBLAS_STATUS_NOT_INITIALIZED",
                      MessageOf([] { TARN_OPS_CALL(cublasSetStream, nullptr, nullptr); }));
  EXPECT_PRED_FORMAT2(IsSubstring, "cudnnSetStream: CUDNN_STATUS_BAD_PARAM",
                      MessageOf([] { Check(CUDNN_STATUS_BAD_PARAM, "cudnnSetStream"); }));
  EXPECT_EQ(MessageOf([] { Check(cudaErrorInvalidValue, "cudaFree"); }),
            "cudaFree: invalid argument");
}

TEST(Check, ReportsEachLibrarysExhaustionAsOutOfMemory) {
  EXPECT_THROW(Check(cudaErrorMemoryAllocation, "call"), OutOfMemory);
  EXPECT_THROW(Check(CUBLAS_STATUS_ALLOC_FAILED, "call"), OutOfMemory);
  EXPECT_THROW(Check(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, "call"), OutOfMemory);
}

// The GPU's gradients are judged by the references', and those by differences of their outputs.
TEST(Reference, EachGradientIsTheSlopeOfItsOutput) {
  using reference::Array;
  using reference::Random;
  using reference::Results;
  Array x = Random({2, 4, 5, 6});
  Array filter = Random({4, 2, 3, 3});
  Array scale = Random({4});
  Array bias = Random({4});
  Array residual = Random(x.shape);
  const Array dy = Random(x.shape);
  const auto expect = [&](Array& operand, Array Results::* gradient,
                          const std::function<Results()>& op) {
    const Results before = op();
    for (int i = 0; i < operand.shape.elements(); i += 3) {
      operand[i] += 1e-7;
      const Array after = op().y;
      operand[i] -= 1e-7;
      double slope = 0;
      for (int j = 0; j < after.shape.elements(); ++j)
        slope += dy[j] * (after[j] - before.y[j]) / 1e-7;
      ASSERT_NEAR((before.*gradient)[i], slope, 1e-5);
    }
  };
  const auto convolve = [&] {
    return reference::Convolve(x, filter, {.padding = 2, .dilation = 2, .groups = 2}, dy);
  };
  expect(x, &Results::dx, convolve);
  expect(filter, &Results::dweight, convolve);
  expect(x, &Results::dx, [&] { return reference::Softmax(x, dy); });
  for (const Pooling kind : {Pooling::kMax, Pooling::kAverage}) {
    expect(x, &Results::dx, [&] { return reference::Pool(x, {kind, 3, 1, 1}, dy); });
  }
  for (const auto window : {reference::Window::kChannels, reference::Window::kPixels}) {
    expect(x, &Results::dx, [&] { return reference::LocalNorm(x, {3, 2}, window, dy); });
  }
  for (const Mode mode : {Mode::kTraining, Mode::kInference}) {
    const auto norm = [&] {
      return reference::BatchNorm(x, scale, bias, residual, reference::Measure(dy),
                                  {.mode = mode, .activation = Activation::kRelu}, dy);
    };
    expect(x, &Results::dx, norm);
    expect(scale, &Results::dweight, norm);
    expect(bias, &Results::dbias, norm);
    expect(residual, &Results::dresidual, norm);
  }
  Array logits = Random({3, 5});
  expect(logits, &Results::dx, [&] { return reference::CrossEntropy(logits, {4, 0, 2}, dy[0]); });
}

}  // namespace
}  // namespace tarn::ops
