#include "tarn/ops/transfer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ops/core/check.h"
#include "ops/core/operands.h"
#include "ops/core/owned.h"
#include "ops/core/stream_device.h"
#include "ops/kernels/copies.h"

namespace tarn::ops {
namespace {

// The pool reuses the block only after what the stream has queued by the time of its free.
std::shared_ptr<void> Pinned(const Context& context, size_t size) {
  void* block = nullptr;
  check(tarnMallocHostAsync(&block, size, context.stream()));
  return {block, [stream = context.stream(), device = context.device()](void* p) {
            const StreamDevice there(stream, device);
            tarnFreeHostAsync(p, stream);
          }};
}

void UploadBytes(Context& context, std::span<const std::byte> bytes, const Tensor& to) {
  CheckOperands("upload", context, {&to});
  const std::shared_ptr<void> staging = Pinned(context, bytes.size());
  std::ranges::copy(bytes, static_cast<std::byte*>(staging.get()));
  const ScopedOp timed =
      TimeOp(context, {.kind = "upload", .outputs = {&to}, .activity = tarnActivityCopyToDevice});
  TARN_OPS_CALL(cudaMemcpyAsync, to.data(), staging.get(), bytes.size(), cudaMemcpyDefault,
                context.stream());
}

}  // namespace

Tensor Convert(Context& context, const Tensor& x, DataType type, Layout layout) {
  RequireFloats("convert", context, {&x});
  if (x.type() == type && (x.layout() == layout || x.shape().rank() != 4)) return x;
  Tensor converted(context, {x.shape(), type, layout});
  Copy(context, x, converted);
  return converted;
}

void Copy(Context& context, const Tensor& from, const Tensor& to) {
  RequireFloats("copy", context, {&from, &to});
  Require(from.shape() == to.shape(), "copy", "the shapes must be equal", {&from, &to});
  RequireApart("copy", to, {&from});
  if (from.spec() == to.spec()) {
    const ScopedOp timed =
        TimeOp(context, {.kind = "copy", .outputs = {&to}, .activity = tarnActivityCopyOnDevice});
    TARN_OPS_CALL(cudaMemcpyAsync, to.data(), from.data(), to.bytes(), cudaMemcpyDefault,
                  context.stream());
    return;
  }
  const ScopedOp timed = TimeOp(context, {.kind = "convert", .inputs = {&from}, .outputs = {&to}});
  kernels::Convert(context.stream(), from, to);
}

Tensor Upload(Context& context, const TensorSpec& spec, std::span<const float> values,
              const Tensor& out) {
  if (std::cmp_not_equal(values.size(), spec.shape.elements())) {
    Refuse("upload", fmt::format("{} values do not fill {}", values.size(), spec.ToString()));
  }
  Tensor tensor = Output("upload", context, spec, out, {});
  RequireFloats("upload", context, {&tensor});
  const bool direct = tensor.spec() == TensorSpec{.shape = spec.shape};
  const Tensor arrived = direct ? tensor : Tensor(context, spec.shape);
  UploadBytes(context, std::as_bytes(values), arrived);
  if (!direct) Copy(context, arrived, tensor);
  return tensor;
}

Tensor UploadLabels(Context& context, std::span<const int32_t> labels) {
  if (labels.empty() || !std::in_range<int>(labels.size())) {
    Refuse("upload", fmt::format("a tensor cannot hold {} labels", labels.size()));
  }
  Tensor tensor(context, {Shape{static_cast<int>(labels.size())}, DataType::kInt32});
  UploadBytes(context, std::as_bytes(labels), tensor);
  return tensor;
}

struct PendingDownload::State {
  std::shared_ptr<void> staging;
  size_t count = 0;
  Event arrived;
};

PendingDownload::PendingDownload(Context& context, const Tensor& tensor) {
  RequireFloats("download", context, {&tensor});
  const Tensor plain = Convert(context, tensor, DataType::kFloat32, Layout::kNchw);
  auto state = std::make_shared<State>();
  state->staging = Pinned(context, plain.bytes());
  state->count = plain.elements();
  state->arrived = NewEvent();
  {
    const ScopedOp timed = TimeOp(
        context, {.kind = "download", .inputs = {&plain}, .activity = tarnActivityCopyToHost});
    TARN_OPS_CALL(cudaMemcpyAsync, state->staging.get(), plain.data(), plain.bytes(),
                  cudaMemcpyDefault, context.stream());
  }
  TARN_OPS_CALL(cudaEventRecord, state->arrived.get(), context.stream());
  state_ = std::move(state);
}

std::vector<float> PendingDownload::Get() const {
  synchronize_event(state_->arrived.get());
  const auto* values = static_cast<const float*>(state_->staging.get());
  return {values, values + state_->count};
}

}  // namespace tarn::ops
