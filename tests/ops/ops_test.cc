// What the ops decide without a GPU: the rules of shapes, and the text of errors.
#include <gtest/gtest.h>

#include <climits>

#include "ops/core/check.h"
#include "ops/core/shape.h"
#include "ops/dnn/convolution_shape.h"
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
}

TEST(ConvolutionShape, NamesTheOperandsAndTheFault) {
  const auto message = [](const Shape& filter, const ConvolutionOptions& options) {
    return MessageOf([&] { ConvolutionOutputShape({1, 3, 8, 8}, filter, options); });
  };
  EXPECT_EQ(message({4, 2, 3, 3}, {}),
            "convolution: input [1, 3, 8, 8], filter [4, 2, 3, 3], stride 1, padding 0, "
            "dilation 1: their channels differ");
  EXPECT_PRED_FORMAT2(IsSubstring, "four axes", message({3, 3}, {}));
  EXPECT_PRED_FORMAT2(IsSubstring, "must be positive", message({4, 3, 3, 3}, {.stride = 0}));
  EXPECT_PRED_FORMAT2(IsSubstring, "is larger", message({4, 3, 3, 3}, {.dilation = 4}));
  EXPECT_PRED_FORMAT2(IsSubstring, "too large", message({4, 3, 3, 3}, {.padding = INT_MAX}));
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

}  // namespace
}  // namespace tarn::ops
