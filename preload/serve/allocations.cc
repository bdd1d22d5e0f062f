#include "preload/serve/allocations.h"

#include <chrono>
#include <thread>

#include "preload/counters/counters.h"
#include "preload/driver/driver.h"
#include "preload/serve/captures.h"
#include "preload/serve/contexts.h"
#include "preload/serve/frees.h"
#include "preload/serve/ordered_pools.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

// Programs read files into pinned memory with O_DIRECT.
constexpr size_t kPinnedAlignment = 4096;
constexpr size_t kLargestServed = size_t{1} << 56;

// In a pool whose sizes are all multiples of an alignment, so are the addresses. The modes that
// find overruns need the exact size.
size_t PaddedSize(const Request& request) {
  const Options& options = Tarn().options;
  const bool pinned = request.kind == Kind::kPinned;
  if (options.debug == DebugMode::kOn || (!pinned && options.backing == Backing::kSeparate)) {
    return request.size;
  }
  return RoundUp(Bytes(request.size), Bytes(pinned ? kPinnedAlignment : kDeviceAlignment)).count();
}

// It also fails after a sticky error, which a hit in Tarn's cache would not notice.
bool IsRunning(const Request& request) {
  CUstreamCaptureStatus status{};
  const CUresult result = driver::StreamIsCapturing(request.stream, &status);
  // A blocking stream's capture stops the legacy stream, which only a stream-ordered call uses.
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return request.kind != Kind::kOrdered;
  return result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_NONE;
}

const Context* ContextOf(CUstream stream) {
  CUcontext handle = nullptr;
  if (stream == nullptr) return TheContexts().Register(CurrentContext());
  return driver::StreamGetCtx(stream, &handle) == CUDA_SUCCESS ? TheContexts().Register(handle)
                                                               : nullptr;
}

// A block that was just freed is still being zeroed. Rather than hold a large one twice, a request
// waits for that, but no longer than it takes on a slow GPU.
void AwaitZeroing(const Request& request, tarnPool_t pool) {
  using namespace std::chrono_literals;
  constexpr size_t kLarge = MiB(256).count();
  if (request.size < kLarge) return;
  const auto end = std::chrono::steady_clock::now() +
                   request.size / kLarge * (request.kind == Kind::kPinned ? 40ms : 2ms);
  while (Tarn().Stats(pool).pending_bytes >= request.size &&
         std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(20us);
  }
}

std::optional<cudaError_t> AskTarn(const Request& request, const Context& context, void*& block) {
  const TarnLibrary& tarn = Tarn();
  const size_t size = PaddedSize(request);
  const uint64_t word = NewBlockWord(size - request.size, request.pinned_flags);
  if (request.kind != Kind::kOrdered) {
    tarnPool_t pool = request.kind == Kind::kPinned ? context.pools->pinned : context.pools->device;
    AwaitZeroing(request, pool);
    return tarn.BlockMalloc(&block, size, pool, word);
  }
  tarnPool_t pool = HasExplicitPool(context.device) ? nullptr : OrderedPool(context.device);
  if (pool == nullptr) return std::nullopt;
  return tarn.BlockMallocAsync(&block, size, pool, request.stream, word);
}

// Other libraries in the process may use Tarn too.
constinit thread_local bool is_asking = false;

// During a capture Tarn does not make room by itself.
int MakeRoom(size_t /*size*/, int /*device*/, int attempt, void* /*user_data*/) {
  return is_asking && attempt == 1 && (AnyCapture() ? GiveUpCache() : AwaitReleases()) ? 1 : 0;
}

// If so, a shortage is final. Otherwise the driver may still find room, as in its own pools.
bool IsLimited(Kind kind) {
  const Options& options = Tarn().options;
  return kind == Kind::kPinned ? options.host_limit != Bytes::Max()
                               : options.limit != Bytes::Max() || options.headroom != Bytes();
}

void Count(const Request& request) {
  Counters& counters = TheCounters();
  Counters::Served& served = request.kind == Kind::kDevice    ? counters.device
                             : request.kind == Kind::kOrdered ? counters.ordered
                                                              : counters.pinned;
  ++served.blocks;
  served.bytes += request.size;
}

}  // namespace

std::optional<CUresult> Allocate(const Request& request, CUdeviceptr& start) {
  if (request.size == 0 || request.size > kLargestServed) return std::nullopt;
  if (StateOfTarn() == TarnState::kUnused && CurrentContext() == nullptr) return std::nullopt;
  // After `main`, Tarn holds a thread that was left running, which CUDA's teardown could crash.
  if (void* none = nullptr; StateOfTarn() == TarnState::kEnding) {
    Tarn().BlockMalloc(&none, 0, nullptr, NewBlockWord(0, 0));
  }
  if (!StartTarn() || CaptureForbidsAllocation() || !IsRunning(request)) return std::nullopt;
  const std::shared_lock keep_contexts(context_end_mutex);
  const Context* const context = ContextOf(request.stream);
  if (context == nullptr || context->pools == nullptr) return std::nullopt;

  void* block = nullptr;
  [[maybe_unused]] static const cudaError_t added = Tarn().AddOutOfMemoryHandler(MakeRoom, nullptr);
  is_asking = true;
  const std::optional<cudaError_t> error = AskTarn(request, *context, block);
  is_asking = false;
  if (error == cudaErrorMemoryAllocation) {
    TheCounters().NoteFailure(Tarn().GetLastErrorMessage());
    if (IsLimited(request.kind)) return CUDA_ERROR_OUT_OF_MEMORY;
  }
  if (error != cudaSuccess) return std::nullopt;
  start = reinterpret_cast<CUdeviceptr>(block);
  Count(request);
  return CUDA_SUCCESS;
}

}  // namespace tarn::preload
