#include "backend.h"

#include <c10/core/impl/GPUTrace.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/env.h>

#include <algorithm>
#include <exception>
#include <optional>
#include <utility>

#include "fork.h"
#include "interrupts.h"
#include "operators.h"
#include "pressure.h"
#include "stats.h"
#include "stream.h"

namespace tarn::pytorch {
namespace {

// Whether PyTorch's profiler or sanitizer wants to hear of each block.
bool IsReported() {
  return c10::memoryProfilingEnabled() || c10::impl::GPUTrace::get_trace() != nullptr;
}

}  // namespace

Backend::Backend(CUDAAllocator& native, CallSites& sites)
    : Forwarder(native), sites_(sites), private_pools_(native, pools_, detours_), history_(native) {
  instance_ = this;
}

void Backend::init(int device_count) {
  constexpr tarnOutOfMemoryHandler kMakeRoom = [](size_t size, int device, int attempt,
                                                  void*) -> int {
    if (device < 0) return 0;
    const auto index = static_cast<DeviceIndex>(device);
    return instance_->MakeRoom(index, attempt) || instance_->Offload(index, size);
  };
  const bool is_first = pools_.empty();
  // tarn.torch.install() says why. This fails if Tarn has started, whose memory is then chosen.
  if (c10::utils::get_env("NCCL_GRAPH_REGISTER") != "0") (void)tarnConfigure("backing=plain");
  DescribeCallsToTarn(sites_);
  Forwarder::init(device_count);
  while (std::ssize(pools_) < device_count) {
    const auto device = static_cast<DeviceIndex>(pools_.size());
    pools_.emplace_back(device, MemoryFraction(native(), device));
  }
  if (is_first) Check(tarnAddOutOfMemoryHandler(kMakeRoom, nullptr));
  Check(tarnAddInterruptHandler(InterruptWatch::Poll, nullptr));
  Fork::Watch();
  is_bypassed_ = c10::utils::check_env("PYTORCH_NO_CUDA_MEMORY_CACHING") == true;

  // Its deleter for cached blocks. While caching is off, it would give any block to cudaFree.
  const bool was_enabled = isEnabled();
  enable(true);
  native_deleter_ = native().raw_deleter();
  enable(was_enabled);
}

DevicePool& Backend::Pool(DeviceIndex device) {
  TORCH_CHECK(device >= 0 && static_cast<size_t>(device) < pools_.size(),
              "Invalid device argument ", static_cast<int>(device), ": did you call init?");
  return pools_[device];
}

c10::DataPtr Backend::Own(void* ptr, DeviceIndex device) {
  return {ptr, ptr, &Delete, c10::Device(c10::DeviceType::CUDA, device)};
}

// To ask CUDA for the current device would be a quarter of a tensor's cost here.
c10::cuda::CUDAStream Backend::CurrentStream() const {
  return c10::cuda::getCurrentCUDAStream(pools_.size() == 1 ? 0 : -1);
}

c10::DataPtr Backend::allocate(size_t size) {
  if (!Caches()) return native().allocate(size);
  const c10::cuda::CUDAStream stream = CurrentStream();
  return Own(Allocate(size, stream, __builtin_return_address(0)), stream.device_index());
}

void* Backend::raw_alloc(size_t size) {
  return Caches() ? Allocate(size, CurrentStream()) : native().raw_alloc(size);
}

void* Backend::raw_alloc_with_stream(size_t size, cudaStream_t stream) {
  if (!Caches()) return native().raw_alloc_with_stream(size, stream);
  const c10::cuda::CUDAStream current = CurrentStream();
  if (stream == current.stream()) return Allocate(size, current);
  return Allocate(size, c10::cuda::getStreamFromExternal(stream, current.device_index()));
}

[[gnu::flatten]] void* Backend::Allocate(size_t size, c10::cuda::CUDAStream stream,
                                         const void* caller) {
  if (size == 0) return nullptr;
  const tarnPool_t pool = Pool(stream.device_index()).Open();
  Pressure::BeforeAllocating(stream.device_index(), size);
  const bool is_plain = detours_.load(std::memory_order_relaxed) == 0 && !history_.is_watched();
  void* const hit = is_plain ? tarnTensorTryMalloc(size, pool, Identify(stream)) : nullptr;
  return hit != nullptr && !IsReported() ? hit : FinishAllocating(hit, size, stream, caller);
}

[[gnu::noinline]] void* Backend::FinishAllocating(void* hit, size_t size,
                                                  c10::cuda::CUDAStream stream,
                                                  const void* caller) {
  Block block{.address = hit,
              .requested = size,
              .stream = stream.stream(),
              .device = stream.device_index()};
  if (hit == nullptr) {
    detours_.load(std::memory_order_relaxed) != 0 ? PlaceAside(block, stream, caller)
                                                  : Place(block, nullptr);
  }
  block.is_private ? AddPrivate(block) : Report(block, Change::kAllocated);
  return block.address;
}

void Backend::AddPrivate(const Block& block) {
  const tarnTensor tensor = block.ForTarn();
  if (block.address != nullptr) Check(tarnTensorAddForeign(&tensor));
}

void Backend::Place(Block& block, Region* region) {
  const OnDevice on(block.device);
  Interruptibly(
      [&] { block.is_private ? PlaceInPrivatePool(block, region) : PlaceInTarn(block, region); });
}

void Backend::PlaceInTarn(Block& block, Region* region) {
  const Note note = history_.MakeNote(caching::RecordContext::STATE);
  DevicePool& pool = Pool(block.device);
  const tarnPool_t handle = region != nullptr ? pool.Open(*region) : pool.Open();
  const auto allocate = [&] {
    return tarnTensorMalloc(&block.address, block.requested, handle, block.stream,
                            History::ForTarn(note));
  };
  const cudaError_t code = region != nullptr && !region->is_on_host
                               ? pool.AllocateAside(block.size(), allocate)
                               : allocate();
  if (code == cudaErrorMemoryAllocation) {
    std::string explanation = ExplainShortage();
    if (Caches() && region == nullptr) block.address = private_pools_.BorrowSpare(block);
    if (block.address == nullptr) Refuse(block, region, std::move(explanation));
    block.is_private = true;
    return;
  }
  Check(code);
  history_.TellTrackers(tarnTensorAllocated, block, note);
}

void Backend::PlaceInPrivatePool(Block& block, const Region* region) {
  SegmentSource::TakeRefusal();
  try {
    block.address = native().raw_alloc_with_stream(block.requested, block.stream);
  } catch (const c10::OutOfMemoryError&) {
    if (std::string refusal = SegmentSource::TakeRefusal(); !refusal.empty()) {
      Refuse(block, region, std::move(refusal));
    }
    NoteFailure(block);
    throw;
  }
}

[[gnu::flatten]] void Backend::Delete(void* ptr) noexcept try {
  if (ptr == nullptr || Fork::happened()) return;
  Backend& backend = *instance_;
  if (backend.history_.is_watched() || IsReported()) return backend.FreeWatched(ptr);
  if (tarnTensorDrop(ptr, {}) == tarnDropForeign) backend.FreePrivate(ptr);
} catch (const std::exception&) {
  return;  // CUDA has ended or failed for good, and the block is not reused.
}

c10::DeleterFnPtr Backend::raw_deleter() const {
  return Caches() ? &Delete : native().raw_deleter();
}

void Backend::raw_delete(void* ptr) {
  if (ptr == nullptr || Fork::happened()) return;
  if (Block::At(ptr)) return Delete(ptr);
  TORCH_CHECK(!Caches(), "invalid device pointer: ", ptr);
  native().raw_delete(ptr);
}

// Watchers hear of the free first, since after it another thread may be given the address.
[[gnu::noinline]] void Backend::FreeWatched(void* ptr) {
  Note note;
  if (const std::optional<Block> block = FindInTarn(ptr)) {
    note = history_.MakeNote(caching::RecordContext::ALL);
    if (note.context == nullptr) note.context = block->context;
    history_.TellTrackers(tarnTensorFreed, *block, note);
    Report(*block, Change::kAboutToBeFreed);
  }
  if (tarnTensorDrop(ptr, History::ForTarn(note)) == tarnDropForeign) FreePrivate(ptr);
}

[[gnu::noinline]] void Backend::FreePrivate(void* ptr) {
  if (!workspaces_.TakeBack(ptr)) native_deleter_(ptr);
}

std::optional<Block> Backend::FindInTarn(const void* address) {
  std::optional<Block> block = Block::At(address);
  return block && !block->is_private ? block : std::nullopt;
}

void Backend::Report(const Block& block, Change change) {
  const bool is_new = change == Change::kAllocated;
  if (c10::memoryProfilingEnabled()) {
    const tarnTensorStats stats = ReadTensorStats(block.device);
    const auto size = static_cast<int64_t>(block.size());
    const int64_t live = stats.all.bytes.current - (is_new || block.is_paused ? 0 : size);
    c10::reportMemoryUsageToProfiler(block.address, is_new ? size : -size,
                                     std::max<int64_t>(live, 0), stats.reserved.current,
                                     c10::Device(c10::DeviceType::CUDA, block.device));
  }
  if (const c10::impl::PyInterpreter* const python = c10::impl::GPUTrace::get_trace()) {
    const auto number = reinterpret_cast<uintptr_t>(block.address);
    is_new ? (*python)->trace_gpu_memory_allocation(c10::kCUDA, number)
           : (*python)->trace_gpu_memory_deallocation(c10::kCUDA, number);
  }
}

void Backend::recordStream(const c10::DataPtr& ptr, c10::cuda::CUDAStream stream) {
  // A storage that was made empty before install() goes on growing in the native allocator.
  if (ptr.get_deleter() == native_deleter_) return native().recordStream(ptr, stream);
  if (ptr.get() == nullptr || ptr.get_deleter() != &Delete) return;
  const std::optional<Block> block = Block::At(ptr.get());
  TORCH_CHECK(block, "invalid device pointer: ", ptr.get());
  if (!block->is_private) {
    const bool is_own = block->stream == stream.stream() && block->device == stream.device_index();
    if (is_own && !IsExternal(stream)) return;
    const OnDevice on(stream.device_index());
    const cudaError_t code = tarnRecordStream(ptr.get(), stream.stream());
    // A capture on a blocking stream bars the default one, which the per-thread stream follows.
    return Check(code == cudaErrorStreamCaptureImplicit
                     ? tarnRecordStream(ptr.get(), cudaStreamPerThread)
                     : code);
  }
  c10::DataPtr as_native(ptr.get(), ptr.get(), native_deleter_, ptr.device());
  const auto disown = c10::make_scope_exit([&] { as_native.release_context(); });
  native().recordStream(as_native, stream);
}

void* Backend::getBaseAllocation(void* ptr, size_t* size) {
  const std::optional<Block> block = FindInTarn(ptr);
  if (!block) return native().getBaseAllocation(ptr, size);
  if (size != nullptr) *size = block->size();
  return ptr;
}

}  // namespace tarn::pytorch
