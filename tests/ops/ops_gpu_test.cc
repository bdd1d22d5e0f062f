// The ops against their float64 references, and their use of memory and timers.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/blas/blas.h"
#include "ops/core/check.h"
#include "ops/dnn/convolution.h"
#include "ops/memory/cuda_memory.h"
#include "ops/memory/tarn_memory.h"
#include "tarn/tarn.hpp"
#include "tests/ops/reference.h"
#include "tests/ops/refusal.h"
#include "tests/support/gpu.h"

namespace tarn::ops {
namespace {

using reference::Array;
using reference::Random;

// Float32 lands near 1e-6, and TF32 near 3e-4.
constexpr double kTolerance = 1e-4;
constexpr std::array kTransposes = {Transpose::kNo, Transpose::kYes};
constexpr std::array kScalings = {Scaling{}, Scaling{.alpha = -0.5F, .beta = 2}};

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

class Ops : public testing::Test {
 protected:
  void SetUp() override {
    TARN_SKIP_WITHOUT_GPU();
    TARN_OPS_CALL(cudaSetDevice, 0);
    check(tarnSetTiming(tarnTimingOff));
    pool_.emplace(0);
    context_.emplace("ops", std::make_shared<PoisonedMemory>(TarnMemory(*pool_)));
  }

  Context& context() { return *context_; }
  const Pool& pool() { return *pool_; }

  Tensor OnDevice(const Array& array) { return Upload(context(), array.shape, array.values); }

  // An output that must not be read is left poisoned.
  Tensor Output(const Array& array, Scaling scaling) {
    return scaling.beta == 0 ? Tensor(context(), array.shape) : OnDevice(array);
  }

  double ErrorOf(const Tensor& tensor, const std::vector<double>& expected) {
    return reference::RelativeError(Download(context(), tensor), expected);
  }

 private:
  std::optional<Pool> pool_;
  std::optional<Context> context_;
};

Shape Stored(int rows, int columns, Transpose transpose) {
  return transpose == Transpose::kYes ? Shape{columns, rows} : Shape{rows, columns};
}

std::string Case(const Array& a, const Array& b, Scaling scaling) {
  return a.shape.ToString() + " and " + b.shape.ToString() + ", beta " +
         std::to_string(scaling.beta);
}

TEST_F(Ops, GemmAgreesWithTheReference) {
  for (const Transpose transpose_a : kTransposes) {
    for (const Transpose transpose_b : kTransposes) {
      for (const Scaling scaling : kScalings) {
        const Array a = Random(Stored(37, 129, transpose_a));
        const Array b = Random(Stored(129, 65, transpose_b));
        const Array c = Random({37, 65});
        Tensor result = Output(c, scaling);
        Gemm(context(), OnDevice(a), transpose_a, OnDevice(b), transpose_b, result, scaling);
        EXPECT_LT(ErrorOf(result, reference::Product(a, transpose_a, b, transpose_b, c, scaling)),
                  kTolerance)
            << Case(a, b, scaling);
      }
    }
  }
}

TEST_F(Ops, GemvAgreesWithTheReference) {
  for (const Transpose transpose : kTransposes) {
    for (const Scaling scaling : kScalings) {
      const Array a = Random(Stored(301, 1027, transpose));
      const Array x = Random({1027});
      const Array y = Random({301});
      Tensor result = Output(y, scaling);
      Gemv(context(), OnDevice(a), transpose, OnDevice(x), result, scaling);
      EXPECT_LT(ErrorOf(result, reference::Product(a, transpose, x, Transpose::kNo, y, scaling)),
                kTolerance)
          << Case(a, x, scaling);
    }
  }
}

// Dot puts its scalar on the device and Axpy reads its own from the host, through one handle.
TEST_F(Ops, DotAndAxpyAgreeWithTheReference) {
  for (const Shape& shape : {Shape{1}, Shape{3, 33'333}}) {
    const Array x = Random(shape);
    const Array y = Random(shape);
    std::vector<double> sum;
    double dot = 0;
    for (int i = 0; i < shape.elements(); ++i) {
      sum.push_back(y.values[i] + 3.0 * x.values[i]);
      dot += sum.back() * x.values[i];
    }
    const Tensor device_x = OnDevice(x);
    Tensor device_y = OnDevice(y);
    Axpy(context(), 3, device_x, device_y);
    EXPECT_LT(ErrorOf(device_y, sum), kTolerance) << "axpy of " << shape.ToString();
    EXPECT_LT(ErrorOf(Dot(context(), device_x, device_y), {dot}), kTolerance)
        << "dot of " << shape.ToString();
  }
}

TEST_F(Ops, ConvolutionAgreesWithTheReference) {
  struct Geometry {
    Shape input;
    Shape filter;
    ConvolutionOptions options;
  };
  for (const Geometry& geometry : {
           Geometry{{2, 64, 14, 14}, {64, 64, 3, 3}, {.padding = 1}},
           Geometry{{3, 5, 17, 23}, {7, 5, 1, 1}, {}},
           Geometry{{2, 3, 31, 29}, {6, 3, 5, 3}, {.stride = 2, .padding = 2}},
           Geometry{{1, 4, 19, 20}, {3, 4, 3, 2}, {.padding = 1, .dilation = 3}},
       }) {
    SCOPED_TRACE(geometry.input.ToString() + " with filter " + geometry.filter.ToString());
    const Array input = Random(geometry.input);
    const Array filter = Random(geometry.filter);
    const Convolution plan(context(), input.shape, filter.shape, geometry.options);
    const Tensor output = plan.Forward(context(), OnDevice(input), OnDevice(filter));
    EXPECT_LT(ErrorOf(output, reference::Convolve(input, filter, geometry.options)), kTolerance)
        << "with a workspace of " << plan.workspace_size() << " bytes";
  }
}

TEST_F(Ops, WorkspacesComeFromTheContextsMemory) {
  const Tensor input = OnDevice(Random({2, 64, 14, 14}));
  const Tensor filter = OnDevice(Random({64, 64, 3, 3}));
  const uint64_t operands = pool().stats().live_bytes;
  const Convolution plan(context(), input.shape(), filter.shape(), {.padding = 1});
  plan.Forward(context(), input, filter);
  EXPECT_EQ(pool().stats().peak_live_bytes,
            operands + plan.output_shape().elements() * sizeof(float) + plan.workspace_size());
  EXPECT_EQ(pool().stats().live_bytes, operands);

  Dot(context(), input, input);
  EXPECT_GT(pool().stats().live_bytes, operands) << "cuBLAS has no workspace from the pool";
  context().SetMemory(CudaMallocMemory());
  EXPECT_EQ(pool().stats().live_bytes, operands) << "cuBLAS kept its old workspace";
}

TEST_F(Ops, EveryMemoryZeroesABlockThatWasDirty) {
  const Array dirt = Random({1001});
  const std::map<std::string, std::shared_ptr<Memory>> memories = {
      {"cudaMalloc", CudaMallocMemory()},
      {"cudaMallocAsync", CudaAsyncMemory()},
      {"Tarn", TarnMemory(pool())},
      {"Tarn, renamed", TarnRenamedMemory(pool())},
  };
  for (const auto& [name, memory] : memories) {
    context().SetMemory(memory);
    EXPECT_EQ(Download(context(), OnDevice(dirt)), dirt.values) << name;
    EXPECT_EQ(Download(context(), Tensor(context(), dirt.shape, Fill::kZeros)),
              std::vector<float>(dirt.values.size()))
        << name;
  }
}

TEST_F(Ops, EachOpIsTimedOnItsContextsStream) {
  const Tensor matrix = OnDevice(Random({4, 4}));
  const Tensor image = OnDevice(Random({1, 1, 4, 4}));
  const Convolution plan(context(), image.shape(), image.shape());
  Tensor product(context(), {4, 4});
  Tensor column(context(), {4});

  check(tarnSetTiming(tarnTimingOps));
  Gemm(context(), matrix, Transpose::kNo, matrix, Transpose::kNo, product);
  Gemv(context(), matrix, Transpose::kNo, OnDevice(Random({4})), column);
  Axpy(context(), 1, matrix, product);
  Axpy(context(), 1, matrix, product);
  plan.Forward(context(), image, image);
  Download(context(), Dot(context(), column, column));

  unsigned long long id = 0;
  TARN_OPS_CALL(cudaStreamGetId, context().stream(), &id);
  std::map<std::string, uint64_t> calls;
  for (const tarnOpStats& op : op_stats()) {
    if (op.stream_id == id) calls[op.name] = op.time.calls;
  }
  const std::map<std::string, uint64_t> expected = {
      {"axpy", 2}, {"convolution", 1}, {"dot", 1},   {"download", 1},
      {"gemm", 1}, {"gemv", 1},        {"upload", 1}};
  EXPECT_EQ(calls, expected);
}

TEST_F(Ops, WrongOperandsAreRefusedByName) {
  Tensor matrix(context(), {2, 3});
  Tensor square(context(), {2, 2});
  Tensor pair(context(), {2});
  Tensor other_pair(context(), {2});
  constexpr Transpose kNo = Transpose::kNo;
  EXPECT_EQ(MessageOf([&] { Gemm(context(), matrix, Transpose::kYes, matrix, kNo, square); }),
            "gemm: [2, 3] transposed times [2, 3] does not give [2, 2]");
  EXPECT_EQ(MessageOf([&] { Gemm(context(), square, kNo, square, kNo, square); }),
            "gemm: the output is also an input");
  EXPECT_EQ(MessageOf([&] { Gemv(context(), matrix, kNo, pair, other_pair); }),
            "gemv: [2, 3] times [2] does not give [2]");
  EXPECT_EQ(MessageOf([&] { Gemv(context(), pair, kNo, pair, other_pair); }),
            "gemv: [2] is not a matrix");
  EXPECT_EQ(MessageOf([&] { Axpy(context(), 1, pair, square); }), "axpy: [2] and [2, 2] differ");
  EXPECT_EQ(MessageOf([&] { matrix.Reshape({5}); }), "reshape: [2, 3] cannot become [5]");
  EXPECT_EQ(MessageOf([&] { Upload(context(), {2}, {}); }), "upload: 0 values do not fill [2]");

  const Convolution plan(context(), {1, 1, 4, 4}, {1, 1, 4, 4});
  EXPECT_EQ(MessageOf([&] { plan.Forward(context(), matrix, pair); }),
            "convolution: the plan is for input [1, 1, 4, 4] and filter [1, 1, 4, 4], not [2, 3] "
            "and [2]");

  Context other("other", TarnMemory(pool()));
  EXPECT_EQ(MessageOf([&] { Dot(other, pair, pair); }),
            "dot: operand [2] belongs to another context");
}

}  // namespace
}  // namespace tarn::ops
