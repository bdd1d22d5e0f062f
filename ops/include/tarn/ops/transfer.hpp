// Copies to and from the host, and between types and layouts. The host's go through pinned memory
// from Tarn. On the host, values are in row-major order of the shape, whatever the layout.
#ifndef TARN_OPS_TRANSFER_HPP_
#define TARN_OPS_TRANSFER_HPP_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tarn/ops/tensor.hpp"

namespace tarn::ops {

// Returns `x` itself if it already has this type and layout.
TARN_API Tensor Convert(Context& context, const Tensor& x, DataType type, Layout layout);
// Between floating-point tensors of one shape.
TARN_API void Copy(Context& context, const Tensor& from, const Tensor& to);

// These do not wait, and the caller may change `values` as soon as they return.
TARN_API Tensor Upload(Context& context, const TensorSpec& spec, std::span<const float> values,
                       const Tensor& out = {});
inline Tensor Upload(Context& context, const Shape& shape, std::span<const float> values) {
  return Upload(context, TensorSpec{.shape = shape}, values);
}
TARN_API Tensor UploadLabels(Context& context, std::span<const int32_t> labels);

// A copy of a floating-point tensor that is on its way to the host.
class TARN_API PendingDownload {
 public:
  PendingDownload(Context& context, const Tensor& tensor);

  // Waits for this copy, and not for what was queued after it.
  std::vector<float> Get() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

inline std::vector<float> Download(Context& context, const Tensor& tensor) {
  return PendingDownload(context, tensor).Get();
}

}  // namespace tarn::ops

#endif  // TARN_OPS_TRANSFER_HPP_
