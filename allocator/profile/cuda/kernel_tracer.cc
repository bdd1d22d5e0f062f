#include "allocator/profile/cuda/kernel_tracer.h"

#include <cupti.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "allocator/profile/clock.h"
#include "allocator/profile/cuda/activity_reader.h"
#include "allocator/profile/cuda/cupti_library.h"
#include "allocator/profile/cuda/current_operator.h"
#include "allocator/profile/cuda/driver_calls.h"

namespace tarn {
namespace {

constexpr size_t kBufferSize = size_t{512} << 10;
constexpr uint32_t kFlushPeriodMs = 100;

struct Tracer {
  Tracer(const CuptiLibrary& library, History& into) : cupti(library), history(into) {}

  const CuptiLibrary cupti;
  History& history;
  RecentCalls calls;
  StreamIds streams;
  std::atomic<int> buffers_out{0};
  std::atomic<bool> started{false};

  Mutex mutex;
  ActivityReader reader TARN_GUARDED_BY(mutex){history, calls, streams};
  int64_t complete_since TARN_GUARDED_BY(mutex) = HostNow();
};

// CUPTI's callbacks take no argument of ours, and can come until the process ends.
constinit Tracer* tracer = nullptr;

bool QueuesOrAwaitsWork(std::string_view function) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset",
                                              "cuStreamWaitEvent", "cuStreamSynchronize",
                                              "cuEventSynchronize", "cuCtxSynchronize"},
      [&](std::string_view start) { return function.starts_with(start); });
}

bool RevealsStream(CUpti_CallbackId function) {
  return function == CUPTI_DRIVER_TRACE_CBID_cuStreamGetId ||
         function == CUPTI_DRIVER_TRACE_CBID_cuStreamCreate ||
         function == CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority;
}

void LearnStream(CUcontext context, CUstream stream, uint64_t id) {
  thread_local uint64_t last_learnt = UINT64_MAX;
  if (std::exchange(last_learnt, id) == id) return;
  const bool per_thread = stream == CU_STREAM_PER_THREAD;
  if (per_thread || stream == CU_STREAM_LEGACY) stream = nullptr;
  uint32_t cupti_id = 0;
  if (tracer->cupti.GetStreamIdEx(stream == nullptr ? context : nullptr, stream, per_thread,
                                  &cupti_id) == CUPTI_SUCCESS) {
    tracer->streams.Add(cupti_id, id);
  }
}

// Asking for the id of a stream that is capturing would invalidate the capture.
void AskAndLearnStream(CUcontext context, CUstream stream) {
  const DriverCalls& cuda = DriverCalls::Get();
  CUstreamCaptureStatus capture{};
  unsigned long long id = 0;
  if (cuda.cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS &&
      capture == CU_STREAM_CAPTURE_STATUS_NONE && cuda.cuStreamGetId(stream, &id) == CUDA_SUCCESS) {
    LearnStream(context, stream, id);
  }
}

// Streams older than the tracer are learnt when Tarn asks for their ids, as it does in every call.
void LearnFromResult(CUpti_CallbackId function, const CUpti_CallbackData& call) {
  if (function == CUPTI_DRIVER_TRACE_CBID_cuStreamGetId) {
    const auto& asked = *static_cast<const cuStreamGetId_params*>(call.functionParams);
    LearnStream(call.context, asked.hStream, *asked.streamId);
  } else {
    // Both ways of creating one have this first parameter.
    AskAndLearnStream(call.context,
                      *static_cast<const cuStreamCreate_params*>(call.functionParams)->phStream);
  }
}

void OnCall(void* /*argument*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId function,
            const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (RevealsStream(function)) {
    if (call.callbackSite == CUPTI_API_EXIT &&
        *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS) {
      LearnFromResult(function, call);
    }
    return;
  }
  if (call.callbackSite != CUPTI_API_ENTER) return;
  thread_local uint32_t last_context = UINT32_MAX;
  if (std::exchange(last_context, call.contextUid) != call.contextUid) {
    AskAndLearnStream(call.context, CU_STREAM_LEGACY);
  }
  uint32_t device = 0;
  tracer->cupti.GetDeviceId(call.context, &device);
  tracer->calls.Add({HostNow(), call.correlationId, ThisThreadId(), device, CurrentOperator()});
}

void GiveBuffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::calloc(kBufferSize, 1));
  *size = kBufferSize;
  *most_records = 0;
  if (*buffer != nullptr) ++tracer->buffers_out;
}

void TakeBuffer(CUcontext context, uint32_t stream, uint8_t* buffer, size_t /*size*/, size_t used) {
  const Guard guard(tracer->mutex);
  for (CUpti_Activity* record = nullptr;
       tracer->cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    tracer->reader.Read(*record);
  }
  std::free(buffer);
  --tracer->buffers_out;
  tracer->reader.AddWaits(WaitFinder::More::kMayCome);

  size_t dropped = 0;
  tracer->cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
  if (dropped != 0) {
    tracer->complete_since = HostNow();
    tracer->history.Add(profile::DroppedRecord{.time = HostNow(), .spans = dropped});
  }
}

// Callbacks are slow, so only the calls that matter get a callback.
Status WatchCalls(const CuptiLibrary& cupti) {
  CUpti_SubscriberHandle subscriber = nullptr;
  TARN_RETURN_IF_ERROR(cupti.Check(cupti.Subscribe(&subscriber, &OnCall, nullptr)));
  for (uint32_t id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; ++id) {
    const char* name = nullptr;
    if (cupti.GetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS &&
        (QueuesOrAwaitsWork(name) || RevealsStream(id))) {
      TARN_RETURN_IF_ERROR(
          cupti.Check(cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id)));
    }
  }
  return {};
}

}  // namespace

Status StartKernelTracer(History& history) {
  CuptiLibrary cupti;
  TARN_RETURN_IF_ERROR(cupti.Load());
  tracer = new Tracer(cupti, history);
  TARN_RETURN_IF_ERROR(WatchCalls(cupti));
  TARN_RETURN_IF_ERROR(cupti.Check(
      cupti.ActivityRegisterTimestampCallback([] { return static_cast<uint64_t>(HostNow()); })));
  TARN_RETURN_IF_ERROR(cupti.Check(cupti.ActivityRegisterCallbacks(&GiveBuffer, &TakeBuffer)));
  TARN_RETURN_IF_ERROR(cupti.Check(cupti.ActivityEnableCudaEventDeviceTimestamps(1)));
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_CUDA_EVENT,
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION}) {
    TARN_RETURN_IF_ERROR(cupti.Check(cupti.ActivityEnable(kind)));
  }
  TARN_RETURN_IF_ERROR(cupti.Check(cupti.ActivityFlushPeriod(kFlushPeriodMs)));
  const Guard guard(tracer->mutex);
  tracer->complete_since = HostNow();
  tracer->started.store(true);
  return {};
}

uint64_t FlushKernelTracer(Platform::Collection collection) {
  if (tracer == nullptr || !tracer->started.load()) return 0;
  const bool last = collection == Platform::Collection::kLast;
  const int64_t now = HostNow();
  // Unless it is forced, CUPTI keeps any buffer that has a record of unfinished work.
  tracer->cupti.ActivityFlushAll(last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);

  const Guard guard(tracer->mutex);
  ActivityReader& reader = tracer->reader;
  if (!last && tracer->buffers_out.load() != 0) return reader.devices();
  reader.AddWaits(WaitFinder::More::kNone);
  const ActivityReader::Unfinished unfinished = reader.TakeUnfinished();
  const profile::CoverageRecord coverage{
      std::max(tracer->complete_since, tracer->history.complete_since()),
      std::min(now, unfinished.first_queued)};
  if (coverage.start < coverage.end) tracer->history.Add(coverage);
  if (unfinished.count != 0) {
    tracer->history.Add(profile::DroppedRecord{.time = now, .spans = unfinished.count});
    tracer->complete_since = HostNow();
  }
  return reader.devices();
}

}  // namespace tarn
