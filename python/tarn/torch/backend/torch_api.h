// The parts of PyTorch's allocator interface that the backend names, and how its versions differ.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_TORCH_API_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_TORCH_API_H_

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/Synchronized.h>
#include <tarn/adapter.h>
#include <tarn/tensors.h>
#include <torch/csrc/api/include/torch/version.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#define TARN_TORCH_SINCE(minor) (TORCH_VERSION_MINOR >= (minor))

namespace tarn::pytorch {

namespace caching = c10::cuda::CUDACachingAllocator;

using c10::DeviceIndex;
using c10::MempoolId_t;
using caching::CUDAAllocator;
using caching::TraceEntry;

// The call stack that PyTorch's history keeps for an event.
using Context = std::shared_ptr<c10::GatheredContext>;

// The backend implements the signatures of 2.11, and calls the native allocator through the
// functions below wherever an earlier version has others.
#if TARN_TORCH_SINCE(11)
using Allocator = CUDAAllocator;

inline caching::SnapshotInfo Snapshot(CUDAAllocator& of, MempoolId_t pool, bool include_traces) {
  return of.snapshot(pool, include_traces);
}
inline void RetainPool(CUDAAllocator& of, DeviceIndex device, MempoolId_t pool,
                       const std::shared_ptr<CUDAAllocator>& source) {
  of.createOrIncrefPool(device, pool, source);
}
#else
class Allocator : public CUDAAllocator {
 public:
  virtual caching::SnapshotInfo snapshot(MempoolId_t pool, bool include_traces) = 0;
  virtual void createOrIncrefPool(DeviceIndex device, MempoolId_t pool,
                                  std::shared_ptr<CUDAAllocator> source) = 0;
  virtual void setUseOnOOM(DeviceIndex, MempoolId_t, bool) {}
  virtual void recordHistory(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                             caching::RecordContext when, bool clear,
                             const std::vector<std::string>& skipped) = 0;

 private:
  caching::SnapshotInfo snapshot(MempoolId_t pool) final { return snapshot(pool, true); }
  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool, CUDAAllocator* source) final {
    createOrIncrefPool(device, pool, {std::shared_ptr<void>(), source});  // The caller owns it.
  }
  void setUseOnOOM(DeviceIndex device, MempoolId_t pool) final { setUseOnOOM(device, pool, true); }
  void recordHistory(bool enabled, caching::CreateContextFn gather, size_t most_entries,
                     caching::RecordContext when, bool clear) final {
    recordHistory(enabled, gather, most_entries, when, clear, {});
  }
};

inline caching::SnapshotInfo Snapshot(CUDAAllocator& of, MempoolId_t pool, bool) {
  return of.snapshot(pool);
}
// The caller keeps `source` for as long as the pool has references or segments.
inline void RetainPool(CUDAAllocator& of, DeviceIndex device, MempoolId_t pool,
                       const std::shared_ptr<CUDAAllocator>& source) {
  of.createOrIncrefPool(device, pool, source.get());
}
#endif

#if TARN_TORCH_SINCE(10)
inline double MemoryFraction(CUDAAllocator& of, DeviceIndex device) {
  return of.getMemoryFraction(device);
}
inline std::string UserMetadata(CUDAAllocator& of) { return of.getUserMetadata(); }
inline void SetUserMetadata(TraceEntry& entry, std::string text) {
  entry.user_metadata_ = std::move(text);
}
#else
// Asking switches to the device, and so would make a context on each. Setting one has done that.
inline double MemoryFraction(CUDAAllocator& of, DeviceIndex device) {
  if (!c10::cuda::hasPrimaryContext(device)) return 1;
  const c10::cuda::CUDAGuard guard(device);
  return of.getMemoryFraction(device);
}
inline std::string UserMetadata(CUDAAllocator&) { return {}; }
inline void SetUserMetadata(TraceEntry&, const std::string&) {}
#endif

// Earlier versions do not tell Python whether a tensor that autograd has saved has hooks.
inline constexpr bool kCanFindSavedTensors = TARN_TORCH_SINCE(10);

// A wait for memory reached the option `timeout`, or was interrupted.
class WaitEnded : public c10::Error {
  using Error::Error;
};

// Throws if `code`, the result of this thread's latest call to Tarn, is a failure.
inline void Check(cudaError_t code) {
  if (code == cudaSuccess) [[likely]]
    return;
  const std::string message =
      c10::str("CUDA error: ", cudaGetErrorString(code), "\n", tarnGetLastErrorMessage());
  if (code == cudaErrorTimeout) throw WaitEnded({__func__, __FILE__, __LINE__}, message);
  TORCH_CHECK(false, message);
}

// Whether a capture is announced or under way. Asking ends the announcements that have lapsed.
inline bool AnyCapture() {
  int any = 0;
  Check(tarnAnyCapture(&any));
  return any != 0;
}

// This thread's latest failure for want of memory, in words that follow "Tarn is".
inline std::string ExplainShortage() {
  std::string text = tarnGetLastErrorMessage();
  text.erase(0, text.find(' '));  // The name of the C function.
  text.resize(std::min(text.size(), text.rfind("\nTo see which calls")));
  return text;
}

// Finds a function of the driver, which the backend does not link.
template <typename Function>
Function* DriverFunction(const char* name) {
  void* function = nullptr;
  C10_CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, 0, nullptr));
  return reinterpret_cast<Function*>(function);
}

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_TORCH_API_H_
