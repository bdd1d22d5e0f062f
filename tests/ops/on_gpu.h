// The fixture of the ops' GPU tests.
#ifndef TARN_TESTS_OPS_ON_GPU_H_
#define TARN_TESTS_OPS_ON_GPU_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ops/core/check.h"
#include "tarn/ops/ops.hpp"
#include "tests/ops/reference.h"
#include "tests/support/gpu.h"

namespace tarn::ops {

// Fills new blocks with NaN, so that an element that an op does not write fails its check.
class PoisonedMemory final : public Memory {
 public:
  explicit PoisonedMemory(std::shared_ptr<Memory> memory) : memory_(std::move(memory)) {}

  void* Allocate(size_t size, cudaStream_t stream) override {
    void* const block = memory_->Allocate(size, stream);
    TARN_OPS_CALL(cudaMemsetAsync, block, 0xFF, size, stream);
    return block;
  }
  cudaError_t Free(void* block, size_t size, cudaStream_t stream) noexcept override {
    const cudaError_t code = memory_->Free(block, size, stream);
    EXPECT_EQ(code, cudaSuccess) << tarnGetLastErrorMessage();
    return code;
  }

 private:
  std::shared_ptr<Memory> memory_;
};

// Its pool has guard bytes, so an op that writes past a tensor fails its test.
class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    TARN_SKIP_WITHOUT_GPU();
    TARN_OPS_CALL(cudaSetDevice, 0);
    reference::Reseed();
    set_timing(tarnTimingOff);
    context_.emplace(
        ContextOptions{.memory = std::make_shared<PoisonedMemory>(TarnMemory(Pool(0, "debug=1")))});
  }

  void TearDown() override {
    if (!context_) return;
    EXPECT_EQ(tarnCheckGuards(), cudaSuccess) << tarnGetLastErrorMessage();
  }

  Context& context() { return *context_; }

 private:
  std::optional<Context> context_;
};

inline Tensor UploadArray(Context& context, const reference::Array& array,
                          DataType type = DataType::kFloat32, Layout layout = Layout::kNchw) {
  return Upload(context, {array.shape, type, layout},
                std::vector<float>(array.values.begin(), array.values.end()));
}

inline testing::AssertionResult Agrees(Context& context, const Tensor& tensor,
                                       const reference::Array& expected, double tolerance) {
  const double error = reference::RelativeError(Download(context, tensor), expected);
  if (tensor.shape() == expected.shape && error <= tolerance) return testing::AssertionSuccess();
  return testing::AssertionFailure() << tensor.ToString() << " is off by " << error << " from "
                                     << expected.shape.ToString() << ", not " << tolerance;
}

}  // namespace tarn::ops

#endif  // TARN_TESTS_OPS_ON_GPU_H_
