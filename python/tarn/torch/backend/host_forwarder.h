// An allocator of pinned memory that leaves pools and history to PyTorch's native one.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_HOST_FORWARDER_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_HOST_FORWARDER_H_

#include <ATen/core/CachingHostAllocator.h>

#include <functional>
#include <utility>
#include <vector>

#include "torch_api.h"

namespace tarn::pytorch {

class HostForwarder : public at::HostAllocator {
 public:
  explicit HostForwarder(at::HostAllocator& native) : native_(native) {}

#if TARN_TORCH_SINCE(11)
  void begin_allocate_to_pool(MempoolId_t pool, std::function<bool(c10::Stream)> filter) override {
    native_.begin_allocate_to_pool(pool, std::move(filter));
  }
  void end_allocate_to_pool(MempoolId_t pool) override { native_.end_allocate_to_pool(pool); }
  void release_pool(MempoolId_t pool) override { native_.release_pool(pool); }
#endif
#if TARN_TORCH_SINCE(14)
  void record_history(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                      caching::RecordContext when, bool clear) override {
    native_.record_history(enabled, gather, most_entries, when, clear);
  }
  bool is_history_enabled() const override { return native_.is_history_enabled(); }
  std::vector<at::HostSegmentInfo> get_segments() override { return native_.get_segments(); }
  std::vector<TraceEntry> get_traces() override { return native_.get_traces(); }
  void record_external_register(void* ptr, size_t size) override {
    native_.record_external_register(ptr, size);
  }
  void record_external_unregister(void* ptr) override { native_.record_external_unregister(ptr); }
#endif
#if TARN_TORCH_SINCE(16)
  void create_pool(MempoolId_t pool) override { native_.create_pool(pool); }
  bool retain_pool(MempoolId_t pool) override { return native_.retain_pool(pool); }
  int get_pool_use_count(MempoolId_t pool) override { return native_.get_pool_use_count(pool); }
  bool is_host_mem_pool(MempoolId_t pool) override { return native_.is_host_mem_pool(pool); }
  void begin_allocate_current_thread_to_pool(MempoolId_t pool) override {
    native_.begin_allocate_current_thread_to_pool(pool);
    ++open_pools_;
  }
  void end_allocate_current_thread_to_pool(MempoolId_t pool) override {
    native_.end_allocate_current_thread_to_pool(pool);
    --open_pools_;
  }
#endif

 protected:
  at::HostAllocator& native() const { return native_; }

  // Whether the calling thread's request is for a HostMemPool, or is to be in the history.
  bool IsNativesTurn() const {
#if TARN_TORCH_SINCE(14)
    return open_pools_ > 0 || native_.is_history_enabled();
#else
    return false;
#endif
  }

 private:
  static inline thread_local int open_pools_ = 0;

  at::HostAllocator& native_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_HOST_FORWARDER_H_
