// PyTorch's interface for pinned memory, served from a pool of Tarn's.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_PINNED_ALLOCATOR_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_PINNED_ALLOCATOR_H_

#include <atomic>
#include <mutex>

#include "host_forwarder.h"
#include "torch_api.h"

namespace tarn::pytorch {

// There is one, which is never destroyed. Tensors that were pinned before it stay with the native
// allocator. It calls neither Tarn nor CUDA until its first request.
class PinnedAllocator final : public HostForwarder {
 public:
  explicit PinnedAllocator(at::HostAllocator& native) : HostForwarder(native) {}

  c10::DataPtr allocate(size_t size) override;
  void copy_data(void* to, const void* from, size_t size) const override {
    default_copy_data(to, from, size);
  }
  bool record_event(void* ptr, void* context, c10::Stream stream) override;
  void empty_cache() override;

  at::HostStats get_stats() override;
  void reset_accumulated_stats() override;
  void reset_peak_stats() override;

 private:
  static void Delete(void* ptr) noexcept;

  tarnPool_t Open();

  std::mutex opening_;
  std::atomic<tarnPool_t> pool_ = nullptr;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_PINNED_ALLOCATOR_H_
