#include "preload/serve/frees.h"

#include <chrono>
#include <mutex>
#include <shared_mutex>

#include "preload/driver/driver.h"
#include "preload/serve/blocks.h"
#include "preload/serve/contexts.h"
#include "preload/serve/tarn_library.h"
#include "preload/serve/waits.h"

namespace tarn::preload {
namespace {

// Tarn needs a context to be current, and would make one if none were. The driver needs none.
CUcontext ContextFor(const Block& block) {
  if (block.kind != Kind::kOrdered) return block.context->handle;
  const std::vector<const Context*> living = TheContexts().On(block.device);
  return living.empty() ? CurrentContext() : living.front()->handle;
}

// It does not wait: Tarn fences every context that could be using the block, unless a capture is in
// the way.
CUresult FreeBehindFences(const Block& block) {
  const std::shared_lock keep_contexts(context_end_mutex);
  TheContexts().RegisterCreated();
  return WithContext(ContextFor(block),
                     [&] { return AsResult(Tarn().FreeFenced(block.pointer())); });
}

// Waits for all of the block's users, and only then gives it to Tarn. `fence` is of its own
// context, or null if a capture was in the way, when only the driver can wait for a whole context.
CUresult WaitAndFree(const Block& block, Fence* fence) {
  return WithContext(ContextFor(block), [&] {
    CUresult result = fence != nullptr ? fence->Await() : FreeDummy(block);
    if (result == CUDA_SUCCESS) result = AwaitOtherUsers(block);
    if (result != CUDA_SUCCESS) return result;
    const std::shared_lock keep_contexts(context_end_mutex);
    return AsResult(Tarn().FreeUnused(block.pointer()));
  });
}

// Shared while blocks that a pool no longer counts are on their way to the driver.
constinit std::shared_mutex releases_mutex;

// A free is where the program expects the wait that giving memory back makes.
void ReleaseExcess(const Context& context) {
  if (StateOfTarn() != TarnState::kServing) return;
  const std::shared_lock keep_contexts(context_end_mutex);
  const std::shared_lock releasing(releases_mutex);
  const RelaxedMode relaxed;
  Tarn().PoolReleaseExcess(context.pools->device);
}

// Tarn would queue such a block's zeroing behind other GPUs' work. Any later wait in the block's
// context would then include that work, which may itself be waiting for the caller.
bool IsSharedWithOthers(const Block& block) {
  if (block.kind == Kind::kPinned) return TheContexts().AnyBeside(*block.context);
  return block.kind == Kind::kDevice && block.context->pools->had_peers;
}

// Sets `waited` to the outcome of a wait that comes after the block has gone to Tarn, so that
// Tarn's share of the call overlaps the device's work.
CUresult FreeAndWait(const Block& block, CUresult& waited) {
  const bool is_shared = IsSharedWithOthers(block);
  std::optional<Fence> fence;
  if (is_shared || (block.kind != Kind::kOrdered && Tarn().options.free == FreePolicy::kWait)) {
    const std::optional<CUresult> recorded = fence.emplace(*block.context).recorded();
    if (recorded != CUDA_SUCCESS) return recorded ? *recorded : WaitAndFree(block, nullptr);
    if (is_shared) return WaitAndFree(block, &*fence);
  }
  const CUresult result = FreeBehindFences(block);
  if (result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) return WaitAndFree(block, nullptr);
  if (result == CUDA_SUCCESS && fence) waited = fence->Await();
  return result;
}

CUresult FreeInOrder(const Block& block, CUstream stream) {
  CUstreamCaptureStatus status{};
  const CUresult asked = driver::StreamIsCapturing(stream, &status);
  if (asked != CUDA_SUCCESS) return asked;
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  // A graph can free only what a graph allocated.
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) return CUDA_ERROR_INVALID_VALUE;
  const std::shared_lock keep_contexts(context_end_mutex);
  const CUresult result = AsResult(Tarn().FreeAsync(block.pointer(), stream));
  // No later allocation on this stream will look in that block's pool.
  if (result == CUDA_SUCCESS && block.kind == Kind::kDevice) Tarn().StreamFence(stream);
  return result;
}

bool IsWholeAllocation(const Block& block) {
  const Options& options = Tarn().options;
  return block.kind == Kind::kDevice && !block.is_on_host && options.backing == Backing::kWhole &&
         options.debug == DebugMode::kOff;
}

template <typename FreeBlock>
std::optional<CUresult> FreeIfTarns(CUdeviceptr start, CUmemorytype memory, FreeBlock free) {
  if (start == 0 || !TarnMayHoldBlocks()) return std::nullopt;
  const std::optional<Block> block = Claim(start, memory);
  if (!block) {
    // The driver must not see it: it may be the start of memory that Tarn got from the driver.
    if (InTarnsMemory(start)) return CUDA_ERROR_INVALID_VALUE;
    return std::nullopt;
  }
  // Another process may still have it open and write to it, which the driver makes harmless.
  // And after `main` only the driver can hand it out again.
  if (block->word.exported || (StateOfTarn() == TarnState::kEnding && IsWholeAllocation(*block))) {
    const std::shared_lock keep_contexts(context_end_mutex);
    const CUresult result = AsResult(Tarn().Disown(block->pointer()));
    return result == CUDA_SUCCESS ? std::nullopt : std::optional(result);
  }
  const CUresult result = free(*block);
  if (result != CUDA_SUCCESS) Unclaim(*block);
  return result;
}

}  // namespace

std::optional<CUresult> Free(CUdeviceptr start, CUmemorytype memory) {
  CUresult waited = CUDA_SUCCESS;
  const std::optional<CUresult> result = FreeIfTarns(start, memory, [&](const Block& block) {
    const auto began = std::chrono::steady_clock::now();
    const CUresult freed = FreeAndWait(block, waited);
    if (freed != CUDA_SUCCESS || block.kind == Kind::kOrdered) return freed;
    if (block.kind == Kind::kDevice) ReleaseExcess(*block.context);
    ++TheCounters().waiting_frees;
    TheCounters().wait_ns +=
        (std::chrono::steady_clock::now() - began) / std::chrono::nanoseconds(1);
    return freed;
  });
  return result == CUDA_SUCCESS ? waited : result;
}

std::optional<CUresult> FreeOnStream(CUdeviceptr start, CUstream stream) {
  return FreeIfTarns(start, CU_MEMORYTYPE_DEVICE,
                     [stream](const Block& block) { return FreeInOrder(block, stream); });
}

bool AwaitReleases() {
  if (std::unique_lock(releases_mutex, std::try_to_lock)) return false;
  const std::unique_lock all_are_done(releases_mutex);
  return true;
}

bool GiveUpCache() {
  if (!TarnMayHoldBlocks()) return false;
  const std::shared_lock keep_contexts(context_end_mutex);
  // A trim could free none of these during a capture, and would keep one from beginning.
  for (const ContextPools& pools : TheContexts().pools()) {
    if (pools.owner == nullptr) continue;
    const RelaxedMode relaxed;
    Tarn().PoolReleaseCache(pools.device);
    Tarn().PoolReleaseCache(pools.pinned);
  }
  if (StateOfTarn() == TarnState::kServing) Tarn().TrimTo(0);
  AwaitReleases();
  return true;
}

}  // namespace tarn::preload
