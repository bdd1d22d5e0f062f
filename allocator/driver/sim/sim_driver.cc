// The methods of Driver for contexts, streams and events.
#include "allocator/driver/sim/sim_driver.h"

#include <algorithm>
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
      graphs_(violations_),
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
  info = {config_.capacity, config_.granularity, config_.can_map, config_.can_share_pages};
  return Code::kOk;
}

Code SimDriver::FreeMemory(const Context& context, Bytes& free) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFreeMemory));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  free = memory_.Available(context.device);
  return Code::kOk;
}

std::vector<DeviceId> SimDriver::ActiveDevices() {
  std::vector<DeviceId> devices;
  devices.reserve(config_.devices);
  for (int device = 0; device < config_.devices; ++device) devices.push_back(DeviceId{device});
  return devices;
}

Code SimDriver::WithContext(const Context& context, const std::function<Code()>& call) {
  const Context before = ContextOf(kLegacyStream);
  SetContext(context);
  const Code code = call();
  SetContext(before);
  return code;
}

bool SimDriver::IsAlive(const Context& context) {
  const Guard guard(mutex_);
  return streams_.IsAlive(context);
}

Code SimDriver::Identify(StreamHandle stream, StreamState& state) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kIdentify));
  const Guard guard(mutex_);
  sim::Stream* found = nullptr;
  TARN_PASS_ON(FindWorking(stream, found));
  if (streams_.BlockedByCapture(*found)) return Code::kCaptureImplicit;
  const bool capturing = found->capture != nullptr;
  state = {capturing, capturing ? StreamId{} : found->id};
  return Code::kOk;
}

Code SimDriver::StreamContext(StreamHandle stream, Context& context) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kStreamContext));
  const Guard guard(mutex_);
  const sim::Stream* const found = streams_.Find(stream);
  if (found == nullptr) return Code::kInvalidHandle;
  if (stream > kPerThreadStream) {
    TARN_PASS_ON(streams_.Fault(found->context));
    if (found->capture != nullptr && found->capture->invalidated) return Code::kCaptureInvalidated;
  }
  context = found->context;
  return Code::kOk;
}

Code SimDriver::CreateStream(StreamKind kind, int /*priority*/, StreamHandle& stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCreateStream));
  const Guard guard(mutex_);
  TARN_PASS_ON(CurrentFault());
  stream = streams_.Create(streams_.Current(), kind);
  return Code::kOk;
}

Code SimDriver::CreateStreamIn(const Context& context, StreamHandle& stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCreateStreamIn));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  stream = streams_.Create(context, StreamKind::kNonBlocking);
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
  TARN_PASS_ON(SubmitFill(range, value, stream));
  last_fill_ = SimFill{range, value, streams_.Find(stream)->id};
  return Code::kOk;
}

// A simulated stream's work never overlaps.
Code SimDriver::QueueBarrier(StreamHandle /*stream*/) {
  return calls_.Enter(DriverCall::kQueueBarrier);
}

Code SimDriver::Read(Range from, void* to, StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kRead));
  const auto bytes = std::make_shared<std::vector<uint8_t>>();
  sim::Frontier point;
  {
    const Guard guard(mutex_);
    sim::Stream* on = nullptr;
    TARN_PASS_ON(FindRunning(stream, on));
    TARN_PASS_ON(SubmitLoad(from, stream, bytes));
    point = on->tail;
  }
  TARN_PASS_ON(WaitFor(point));
  std::ranges::copy(*bytes, static_cast<uint8_t*>(to));
  return Code::kOk;
}

Code SimDriver::Write(const void* from, Range to, StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kWrite));
  const auto* const first = static_cast<const uint8_t*>(from);
  const std::vector<uint8_t> bytes(first, first + to.size.count());
  sim::Frontier point;
  {
    const Guard guard(mutex_);
    sim::Stream* on = nullptr;
    TARN_PASS_ON(FindRunning(stream, on));
    sim::Contents* const contents = &memory_.contents();
    TARN_PASS_ON(Submit(to, stream, [&](std::vector<sim::Extent> extents) {
      return [=, extents = std::move(extents)] { contents->Write(extents, bytes); };
    }));
    point = on->tail;
  }
  return WaitFor(point);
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

Code SimDriver::QueueWait(StreamHandle stream, EventHandle event) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kQueueWait));
  const Guard guard(mutex_);
  sim::Stream* on = nullptr;
  TARN_PASS_ON(FindRunning(stream, on));
  const sim::Event* const found = events_.Find(event);
  if (found == nullptr) return Code::kInvalidHandle;
  if (found->record) streams_.Issue(*on, Now()).Merge(*found->record);
  return Code::kOk;
}

Code SimDriver::QueryEvent(EventHandle event) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kQueryEvent));
  const Guard guard(mutex_);
  const sim::Event* const found = events_.Find(event);
  if (found == nullptr) return Code::kInvalidHandle;
  TARN_PASS_ON(streams_.Fault(found->context));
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
  TARN_PASS_ON(streams_.Fault(first->context));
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
    case Code::kIllegalAddress:
      return "an illegal memory access was encountered";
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

Code SimDriver::FindWorking(StreamHandle handle, sim::Stream*& stream) {
  stream = streams_.Find(handle);
  return stream == nullptr ? Code::kInvalidHandle : streams_.Fault(stream->context);
}

Code SimDriver::FindRunning(StreamHandle handle, sim::Stream*& stream) {
  TARN_PASS_ON(FindWorking(handle, stream));
  if (stream->capture != nullptr) return Code::kCaptureUnsupported;
  return streams_.BlockedByCapture(*stream) ? Code::kCaptureImplicit : Code::kOk;
}

Code SimDriver::Submit(Range range, StreamHandle handle, const sim::Prepare& prepare) {
  sim::Stream* stream = nullptr;
  TARN_PASS_ON(FindWorking(handle, stream));
  if (streams_.BlockedByCapture(*stream)) return Code::kCaptureImplicit;
  if (stream->capture != nullptr && stream->capture->invalidated) return Code::kCaptureInvalidated;

  sim::Work work{.stream = stream->id, .context = stream->context.handle};
  if (range.size) {
    auto extents = memory_.Extents(range, stream->context.device);
    if (!extents) {
      violations_.Report("inaccessible: " + sim::Name(stream->id) + " uses " + sim::Name(range));
      return Code::kInvalidValue;
    }
    if (prepare) work.effect = prepare(*extents);
    work.range = range;
    work.footprint = std::move(*extents);
    std::ranges::sort(work.footprint, {}, &sim::Extent::start);
  }
  if (stream->capture == nullptr) {
    timeline_.Queue(std::move(work), streams_.Issue(*stream, Now()));
  } else {
    stream->last_nodes = {stream->capture->Add(std::move(work), stream->last_nodes, prepare)};
  }
  return Code::kOk;
}

Code SimDriver::SubmitFill(Range range, uint8_t value, StreamHandle handle) {
  sim::Contents* const contents = &memory_.contents();
  return Submit(range, handle, [=](std::vector<sim::Extent> extents) {
    return [=, extents = std::move(extents)] {
      for (const sim::Extent& extent : extents) contents->Fill(extent, value);
    };
  });
}

Code SimDriver::SubmitLoad(Range range, StreamHandle handle,
                           std::shared_ptr<std::vector<uint8_t>> to) {
  const sim::Contents* const contents = &memory_.contents();
  return Submit(range, handle, [contents, to = std::move(to)](std::vector<sim::Extent> extents) {
    return [=, extents = std::move(extents)] { *to = contents->Read(extents); };
  });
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
