#include "pinned_allocator.h"

#include <algorithm>
#include <optional>

#include "interrupts.h"
#include "stats.h"
#include "stream.h"

namespace tarn::pytorch {
namespace {

// CUDA starts a pinned allocation of over 1 MiB on a page, which direct I/O counts on. Tarn keeps
// such blocks apart from smaller ones, so it is enough that each is a whole number of pages.
size_t PaddedSize(size_t size) {
  constexpr size_t kPage = 4096;
  return size <= (1 << 20) ? size : (std::min(size, SIZE_MAX - kPage) + kPage - 1) / kPage * kPage;
}

bool IsCapturing() {
  const cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  // The default stream cannot be captured.
  if (stream != nullptr) C10_CUDA_CHECK(cudaStreamIsCapturing(stream, &status));
  return status != cudaStreamCaptureStatusNone;
}

bool IsPinned(const void* address) {
  cudaPointerAttributes attributes{};
  C10_CUDA_CHECK(cudaPointerGetAttributes(&attributes, address));
  return attributes.type == cudaMemoryTypeHost;
}

}  // namespace

tarnPool_t PinnedAllocator::Open() {
  if (const tarnPool_t pool = pool_.load(std::memory_order_acquire)) return pool;
  const std::lock_guard lock(opening_);
  tarnPool_t pool = pool_.load();
  if (pool == nullptr) Check(tarnPoolCreateNamed(&pool, "torch-pinned", kPinned, nullptr));
  Check(tarnTensorAddPool(pool));
  pool_.store(pool);
  return pool;
}

c10::DataPtr PinnedAllocator::allocate(size_t size) {
  if (size == 0 || IsNativesTurn()) return native().allocate(size);
  // Any context can pin memory for all, and a new one would take hundreds of MiB of its device.
  std::optional<OnDevice> on;
  if (!HasContext()) {
    on.emplace(c10::cuda::getDeviceIndexWithPrimaryContext().value_or(c10::cuda::current_device()));
  }
  // As on the device, PyTorch has its own rules for the private pool of a graph.
  if (IsCapturing()) return native().allocate(size);
  size = PaddedSize(size);
  void* ptr = nullptr;
  Interruptibly([&] { Check(tarnTensorMalloc(&ptr, size, Open(), nullptr, {})); });
  return {ptr, ptr, &Delete, c10::DeviceType::CPU};
}

// In a forked child Tarn finds no block, and takes no lock.
void PinnedAllocator::Delete(void* ptr) noexcept { tarnTensorDrop(ptr, {}); }

// PyTorch calls this for every copy that does not block, whatever memory it is of. A tensor that
// only borrows pinned memory, as one from NumPy may, has some other context.
bool PinnedAllocator::record_event(void* ptr, void* context, c10::Stream stream) {
  const tarnPool_t pool = pool_.load(std::memory_order_acquire);
  if (pool == nullptr) return native().record_event(ptr, context, stream);
  tarnBlock block;
  if (context == nullptr || tarnBlockAt(context, &block) == 0 || block.pool != pool) {
    if (native().record_event(ptr, context, stream)) return true;
    // A search by an inner address has every pool build an index, so ordinary memory is spared it.
    if (!IsPinned(ptr) || tarnBlockAround(ptr, &block) == 0 || block.pool != pool) return false;
  }
  const OnDevice on(stream.device_index());
  Check(tarnRecordStream(block.ptr, c10::cuda::CUDAStream(stream)));
  return true;
}

void PinnedAllocator::empty_cache() {
  native().empty_cache();
  if (const tarnPool_t pool = pool_.load()) Interruptibly([&] { Check(tarnPoolTrimTo(pool, 0)); });
}

at::HostStats PinnedAllocator::get_stats() {
  at::HostStats stats = native().get_stats();
  tarnStats now{};
  if (const tarnPool_t pool = pool_.load()) Check(tarnPoolGetStats(pool, &now));
  AddPinned(static_cast<int64_t>(now.pending_bytes + now.graph_bytes), stats);
  return stats;
}

void PinnedAllocator::reset_accumulated_stats() {
  native().reset_accumulated_stats();
  Check(tarnTensorResetSums(kPinned));
}

void PinnedAllocator::reset_peak_stats() {
  native().reset_peak_stats();
  Check(tarnTensorResetPeaks(kPinned));
}

}  // namespace tarn::pytorch
