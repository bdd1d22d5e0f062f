// The methods of Driver. Those that only a simulation has are in sim_controls.cc.
#include "allocator/driver/sim/sim_driver.h"

#include <chrono>
#include <thread>
#include <utility>

#include "allocator/driver/pass_on.h"

namespace tarn {

SimDriver::SimDriver(SimConfig config)
    : config_(config),
      memory_(config, violations_),
      timeline_(config),
      streams_(config.devices, timeline_, violations_),
      events_(violations_),
      oracle_(timeline_, violations_) {}

Code SimDriver::CurrentContext(Context& context) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCurrentContext));
  const Guard guard(mutex_);
  context = streams_.Current();
  return Code::kOk;
}

Code SimDriver::PrimaryContext(DeviceId device, Context& context) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kPrimaryContext));
  const Guard guard(mutex_);
  if (!memory_.Has(device)) return Code::kInvalidDevice;
  context = streams_.Primary(device);
  return Code::kOk;
}

Code SimDriver::GetDeviceInfo(DeviceId device, DeviceInfo& info) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kGetDeviceInfo));
  const Guard guard(mutex_);
  if (!memory_.Has(device)) return Code::kInvalidDevice;
  info = {config_.capacity, config_.granularity, config_.can_map};
  return Code::kOk;
}

Code SimDriver::FreeMemory(const Context& context, Bytes& free) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFreeMemory));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  free = memory_.Available(context.device);
  return Code::kOk;
}

Code SimDriver::Identify(StreamHandle stream, StreamState& state) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kIdentify));
  const Guard guard(mutex_);
  const sim::Stream* const found = streams_.Find(stream);
  if (found == nullptr) return Code::kInvalidHandle;
  if (streams_.BlockedByCapture(*found)) return Code::kCaptureImplicit;
  const bool capturing = found->capture != sim::Capture::kNone;
  state = {capturing, capturing ? StreamId{} : found->id};
  return Code::kOk;
}

Code SimDriver::StreamContext(StreamHandle stream, Context& context) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kStreamContext));
  const Guard guard(mutex_);
  const sim::Stream* const found = streams_.Find(stream);
  if (found == nullptr) return Code::kInvalidHandle;
  context = found->context;
  return Code::kOk;
}

Code SimDriver::CreateStream(StreamKind kind, int /*priority*/, StreamHandle& stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCreateStream));
  const Guard guard(mutex_);
  stream = streams_.Create(kind);
  return Code::kOk;
}

Code SimDriver::DestroyStream(StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kDestroyStream));
  const Guard guard(mutex_);
  return streams_.Destroy(stream);
}

Code SimDriver::SynchronizeStream(StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kSynchronizeStream));
  sim::Frontier point;
  {
    const Guard guard(mutex_);
    sim::Stream* found = nullptr;
    TARN_PASS_ON(FindRunning(stream, found));
    point = streams_.IsLegacy(*found) ? streams_.Next(*found) : found->tail;
  }
  return WaitFor(point);
}

Code SimDriver::Fill(Range range, uint8_t value, StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFill));
  const Guard guard(mutex_);
  TARN_PASS_ON(Launch(range, stream));
  last_fill_ = SimFill{range, value, streams_.Find(stream)->id};
  return Code::kOk;
}

Code SimDriver::CreateEvent(const Context& context, EventKind kind, EventHandle& event) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCreateEvent));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  event = events_.Create(context, kind);
  return Code::kOk;
}

Code SimDriver::DestroyEvent(EventHandle event) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kDestroyEvent));
  const Guard guard(mutex_);
  return events_.Destroy(event);
}

Code SimDriver::RecordEvent(EventHandle event, StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kRecordEvent));
  const Guard guard(mutex_);
  sim::Stream* on = nullptr;
  TARN_PASS_ON(FindRunning(stream, on));
  sim::Event* const found = events_.Find(event);
  if (found == nullptr || found->context != on->context) return Code::kInvalidHandle;
  found->record = streams_.Issue(*on, Now());
  return Code::kOk;
}

Code SimDriver::QueryEvent(EventHandle event) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kQueryEvent));
  const Guard guard(mutex_);
  const sim::Event* const found = events_.Find(event);
  if (found == nullptr) return Code::kInvalidHandle;
  return !found->record || timeline_.Reached(*found->record) ? Code::kOk : Code::kNotReady;
}

Code SimDriver::ElapsedTime(EventHandle start, EventHandle end, Duration& elapsed) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kElapsedTime));
  const Guard guard(mutex_);
  const sim::Event* const first = events_.Find(start);
  const sim::Event* const last = events_.Find(end);
  if (first == nullptr || first->kind != EventKind::kTiming || !first->record ||  //
      last == nullptr || last->kind != EventKind::kTiming || !last->record) {
    return Code::kInvalidHandle;
  }
  if (!timeline_.Reached(*first->record) || !timeline_.Reached(*last->record)) {
    return Code::kNotReady;
  }
  elapsed = last->record->time() - first->record->time();
  return Code::kOk;
}

Code SimDriver::RecordContextEvent(const Context& context, EventHandle event) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kRecordContextEvent));
  const Guard guard(mutex_);
  sim::Event* const found = events_.Find(event);
  if (found == nullptr || found->context != context) return Code::kInvalidHandle;
  sim::Frontier point;
  TARN_PASS_ON(CoverContext(context, point));
  found->record = std::move(point);
  return Code::kOk;
}

Code SimDriver::SynchronizeContext(const Context& context) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kSynchronizeContext));
  sim::Frontier point;
  {
    const Guard guard(mutex_);
    TARN_PASS_ON(CoverContext(context, point));
  }
  return WaitFor(point);
}

Code SimDriver::ReserveAddresses(Bytes size, Address& start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kReserveAddresses));
  const Guard guard(mutex_);
  return memory_.ReserveAddresses(size, start);
}

Code SimDriver::ReleaseAddresses(Range range) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kReleaseAddresses));
  const Guard guard(mutex_);
  return memory_.ReleaseAddresses(range);
}

Code SimDriver::CreatePage(DeviceId device, Bytes size, PageHandle& page) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCreatePage));
  const Guard guard(mutex_);
  return memory_.CreatePage(device, size, page);
}

Code SimDriver::ReleasePage(PageHandle page) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kReleasePage));
  const Guard guard(mutex_);
  return memory_.ReleasePage(page);
}

Code SimDriver::Map(Range range, PageHandle page) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kMap));
  const Guard guard(mutex_);
  return memory_.Map(range, page);
}

Code SimDriver::GrantAccess(Range range, DeviceId device) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kGrantAccess));
  const Guard guard(mutex_);
  return memory_.GrantAccess(range, device);
}

Code SimDriver::Unmap(Range range) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kUnmap));
  const Guard guard(mutex_);
  TARN_PASS_ON(memory_.Unmap(range));
  oracle_.Unmapping(range, {});
  return Code::kOk;
}

Code SimDriver::AllocatePlain(const Context& context, Bytes size, Address& start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kAllocatePlain));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  return memory_.AllocatePlain(context, size, start);
}

Code SimDriver::FreePlain(Address start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFreePlain));
  sim::Frontier point;
  {
    const Guard guard(mutex_);
    const auto plain = memory_.FindPlain(start);
    if (!plain) return Code::kInvalidValue;
    TARN_PASS_ON(CoverContext(plain->context, point));
  }
  TARN_PASS_ON(WaitFor(point));

  const Guard guard(mutex_);
  const auto plain = memory_.FindPlain(start);
  if (!plain) return Code::kInvalidValue;  // Another thread freed it during the wait.
  oracle_.Unmapping(plain->range, {});
  memory_.FreePlain(start);
  return Code::kOk;
}

Code SimDriver::FreePlainAsync(Address start, StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFreePlainAsync));
  const Guard guard(mutex_);
  sim::Stream* on = nullptr;
  TARN_PASS_ON(FindRunning(stream, on));
  const auto plain = memory_.FindPlain(start);
  if (!plain) return Code::kInvalidValue;
  const sim::Frontier& after = streams_.Issue(*on, Now());
  oracle_.Unmapping(plain->range, after);
  // The addresses may be reissued at once, and the earlier work has no claim on their next owner.
  timeline_.Disown(plain->range);
  memory_.FreePlain(start);
  return Code::kOk;
}

void SimDriver::Sleep(Duration duration) {
  Advance(duration);
  calls_.Waiting();
  FinishAll();
  std::this_thread::yield();  // The sleeper may be waiting for another thread.
}

std::string SimDriver::Describe(Code code) {
  switch (code) {
    case Code::kOk:
      return "no error";
    case Code::kInvalidValue:
      return "invalid argument";
    case Code::kOutOfMemory:
      return "out of memory";
    case Code::kInvalidDevice:
      return "invalid device ordinal";
    case Code::kInvalidContext:
      return "invalid device context";
    case Code::kInvalidHandle:
      return "invalid resource handle";
    case Code::kNotReady:
      return "device not ready";
    case Code::kNotSupported:
      return "operation not supported";
    case Code::kCaptureUnsupported:
      return "operation not permitted when stream is capturing";
    case Code::kCaptureInvalidated:
      return "the capture has been invalidated";
    case Code::kCaptureImplicit:
      return "the legacy stream would depend on a capturing stream";
    default:
      return "error " + std::to_string(static_cast<int>(code)) + " on the simulated device";
  }
}

Code SimDriver::FindRunning(StreamHandle handle, sim::Stream*& stream) {
  stream = streams_.Find(handle);
  if (stream == nullptr) return Code::kInvalidHandle;
  if (stream->capture != sim::Capture::kNone) return Code::kCaptureUnsupported;
  return streams_.BlockedByCapture(*stream) ? Code::kCaptureImplicit : Code::kOk;
}

Code SimDriver::Launch(Range range, StreamHandle handle) {
  sim::Stream* const stream = streams_.Find(handle);
  if (stream == nullptr) return Code::kInvalidHandle;
  if (streams_.BlockedByCapture(*stream)) return Code::kCaptureImplicit;
  if (stream->capture == sim::Capture::kInvalidated) return Code::kCaptureInvalidated;

  sim::Work work{.stream = stream->id, .context = stream->context.handle};
  if (range.size) {
    auto footprint = memory_.Translate(range, stream->context.device);
    if (!footprint) {
      violations_.Report("inaccessible: " + sim::Name(stream->id) + " uses " + sim::Name(range));
      return Code::kInvalidValue;
    }
    work.range = range;
    work.footprint = std::move(*footprint);
  }
  if (stream->capture == sim::Capture::kNone) {
    timeline_.Queue(std::move(work), streams_.Issue(*stream, Now()));
  }
  return Code::kOk;
}

Code SimDriver::CoverContext(const Context& context, sim::Frontier& point) {
  TARN_PASS_ON(streams_.Check(context));
  if (streams_.InvalidateCaptures(context)) return Code::kCaptureUnsupported;
  point = streams_.Everything(context);
  point.NotBefore(Now());
  return Code::kOk;
}

Code SimDriver::WaitFor(const sim::Frontier& point) {
  const auto deadline = std::chrono::steady_clock::now() + config_.patience;
  for (bool first = true;; first = false) {
    {
      const Guard guard(mutex_);
      timeline_.RunTo(point);
      if (timeline_.Reached(point)) return Code::kOk;
      if (!first && std::chrono::steady_clock::now() > deadline) {
        violations_.Report("deadlock: a synchronisation waits for a stream that stays held");
        return Code::kUnknown;
      }
    }
    if (!first) std::this_thread::sleep_for(std::chrono::microseconds(100));
    calls_.Waiting();
  }
}

}  // namespace tarn
