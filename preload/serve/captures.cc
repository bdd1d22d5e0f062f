#include "preload/serve/captures.h"

#include <algorithm>
#include <map>
#include <thread>
#include <utility>

#include "allocator/base/locks.h"
#include "preload/driver/driver.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

using CaptureKey = std::pair<CUstream, std::thread::id>;

CaptureKey OriginOf(CUstream stream) {
  return {stream, stream == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id()};
}

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  CUcontext context = nullptr;
  std::optional<uint64_t> context_id;
};

constinit Mutex captures_mutex;

// Each has been announced.
std::map<CaptureKey, Capture>& Captures() TARN_REQUIRES(captures_mutex) {
  static auto& captures = *new std::map<CaptureKey, Capture>();
  return captures;
}

bool Add(CUstream origin, const Capture& capture) {
  const Guard guard(captures_mutex);
  return Captures().emplace(OriginOf(origin), capture).second;
}

std::optional<Capture> Remove(CUstream origin) {
  const Guard guard(captures_mutex);
  const auto entry = Captures().extract(OriginOf(origin));
  return entry ? std::optional(entry.mapped()) : std::nullopt;
}

}  // namespace

CUresult BeginCapture(CUstream origin, CUstreamCaptureMode mode,
                      const std::function<CUresult()>& begin) {
  if (StateOfTarn() == TarnState::kOff) return begin();
  WillCapture();
  Capture capture{mode, std::this_thread::get_id()};
  driver::StreamGetCtx(origin, &capture.context);
  capture.context_id = IdOf(capture.context);
  const CUresult result = begin();
  if (result != CUDA_SUCCESS || !Add(origin, capture)) DidCapture();
  return result;
}

// The entry leaves first, since another thread may begin a capture on the same handle at once.
CUresult EndCapture(CUstream stream, const std::function<CUresult()>& end) {
  const std::optional<Capture> capture = AnyCapture() ? Remove(stream) : std::nullopt;
  const CUresult result = end();
  if (!capture) return result;
  // A capture can end with an error, and an error can leave it in progress.
  CUstreamCaptureStatus status{};
  const bool ended =
      result == CUDA_SUCCESS || (driver::StreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
                                 status == CU_STREAM_CAPTURE_STATUS_NONE);
  if (ended || !Add(stream, *capture)) DidCapture();
  return result;
}

void ForgetCapturesOfEndedContexts() {
  if (!AnyCapture()) return;
  const Guard guard(captures_mutex);
  size_t ended = std::erase_if(Captures(), [](const auto& entry) {
    return IdOf(entry.second.context) != entry.second.context_id;
  });
  for (; ended != 0; --ended) DidCapture();
}

// The rules are those in the manual of cuThreadExchangeStreamCaptureMode.
bool CaptureForbidsAllocation() {
  if (!AnyCapture()) return false;
  const CUstreamCaptureMode own_mode = RelaxedMode().earlier();
  if (own_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
  const Guard guard(captures_mutex);
  return std::ranges::any_of(Captures(), [&](const auto& entry) {
    const Capture& capture = entry.second;
    return capture.thread == std::this_thread::get_id()
               ? capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED
               : capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && own_mode == capture.mode;
  });
}

}  // namespace tarn::preload
