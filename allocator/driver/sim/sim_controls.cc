// The methods of SimDriver that a real driver does not have.
#include <string>
#include <string_view>
#include <utility>

#include "allocator/driver/sim/sim_driver.h"

namespace tarn {

void SimDriver::SetDevice(DeviceId device) {
  const Guard guard(mutex_);
  TARN_CHECK(memory_.Has(device));
  streams_.SetCurrent(streams_.Primary(device));
}

void SimDriver::SetContext(const Context& context) {
  const Guard guard(mutex_);
  if (streams_.Check(context) == Code::kOk) streams_.SetCurrent(context);
}

Context SimDriver::CreateContext(DeviceId device) {
  const Guard guard(mutex_);
  TARN_CHECK(memory_.Has(device));
  return streams_.CreateContext(device);
}

void SimDriver::Use(Range range, StreamHandle stream) {
  const Guard guard(mutex_);
  ReportImplicitCapture(Submit(range, stream));
}

void SimDriver::Store(Range range, uint8_t value, StreamHandle stream) {
  const Guard guard(mutex_);
  ReportImplicitCapture(SubmitFill(range, value, stream));
}

std::shared_ptr<const std::vector<uint8_t>> SimDriver::Load(Range range, StreamHandle stream) {
  auto bytes = std::make_shared<std::vector<uint8_t>>();
  const Guard guard(mutex_);
  ReportImplicitCapture(SubmitLoad(range, stream, bytes));
  return bytes;
}

void SimDriver::WaitEvent(StreamHandle stream, EventHandle event) {
  const Guard guard(mutex_);
  sim::Stream* const waiter = RequireRunning(stream);
  const sim::Event* const found = events_.Find(event);
  if (waiter == nullptr || found == nullptr || !found->record) return;
  streams_.Issue(*waiter, Now()).Merge(*found->record);
}

void SimDriver::Order(StreamHandle earlier, StreamHandle later) {
  const Guard guard(mutex_);
  sim::Stream* const first = streams_.Find(earlier);
  sim::Stream* const second = streams_.Find(later);
  if (first == nullptr || second == nullptr || first == second) return;
  if (first->capture != nullptr && !streams_.IsLegacy(*second) &&
      (second->capture == nullptr || second->capture == first->capture)) {
    streams_.OrderInCapture(*first, *second);
  } else if (RequireRunning(earlier) != nullptr && RequireRunning(later) != nullptr) {
    const sim::Frontier& point = streams_.Issue(*first, Now());
    streams_.Issue(*second, Now()).Merge(point);
  }
}

void SimDriver::ResetDevice(DeviceId device) {
  const Guard guard(mutex_);
  EndContext(streams_.Primary(device));
}

void SimDriver::DestroyContext(const Context& context) {
  const Guard guard(mutex_);
  TARN_CHECK(streams_.IsAlive(context) && context != streams_.Primary(context.device));
  EndContext(context);
}

void SimDriver::Fault(DeviceId device, Code code) {
  const Guard guard(mutex_);
  const Context context = streams_.Primary(device);
  streams_.Fault(context) = code;
  timeline_.Abandon(context.handle);
}

StreamId SimDriver::Hold(StreamHandle stream) {
  const Guard guard(mutex_);
  sim::Stream* const found = RequireRunning(stream);
  if (found == nullptr) return kNoStream;
  timeline_.Queue({.stream = found->id, .context = found->context.handle, .held = true},
                  streams_.Issue(*found, Now()));
  return found->id;
}

void SimDriver::Go(StreamId stream) {
  const Guard guard(mutex_);
  timeline_.Release(stream);
}

void SimDriver::GoAll() {
  const Guard guard(mutex_);
  timeline_.Release(std::nullopt);
}

void SimDriver::Step(StreamId stream) {
  const Guard guard(mutex_);
  timeline_.RunOldest(stream);
}

void SimDriver::Finish(StreamHandle stream) {
  const Guard guard(mutex_);
  if (const sim::Stream* const found = streams_.Find(stream)) timeline_.RunTo(found->tail);
}

void SimDriver::FinishAll() {
  const Guard guard(mutex_);
  timeline_.RunAll();
}

void SimDriver::HandOut(Range range, std::optional<StreamHandle> stream, Pinned pinned) {
  const Guard guard(mutex_);
  StreamId owner = kNoStream;
  std::optional<DeviceId> device;
  sim::Frontier after;
  const sim::Stream* capturing = nullptr;
  if (stream) {
    const sim::Stream* const found = streams_.Find(*stream);
    if (found == nullptr) return;
    owner = found->id;
    device = found->context.device;
    // A graph may be launched on any stream, so the capturing stream's order does not protect it.
    if (found->capture != nullptr) {
      capturing = found;
    } else if (pinned == Pinned::kForTheDevice || !memory_.IsPinned(range.start)) {
      after = streams_.Next(*found);
    }
  }
  auto footprint = memory_.Translate(range, device);
  if (!footprint) {
    violations_.Report("inaccessible: " + sim::Name(range) + " went to " + sim::Name(owner));
    return;
  }
  graphs_.HandOut(range, *footprint, capturing);
  oracle_.HandOut(range, std::move(*footprint), owner, after,
                  capturing != nullptr ? capturing->capture->family() : sim::Family::kNone);
}

void SimDriver::TakeBack(Address start) {
  const Guard guard(mutex_);
  oracle_.TakeBack(start);
}

void SimDriver::PutBack(Range range) {
  const Guard guard(mutex_);
  auto footprint = memory_.Translate(range, std::nullopt);
  if (!footprint) return violations_.Report("inaccessible: " + sim::Name(range) + " was put back");
  oracle_.PutBack(range, *std::move(footprint));
}

void SimDriver::RebindGraphs() {
  const Guard guard(mutex_);
  graphs_.Rebind(memory_);
}

Bytes SimDriver::Copied() const {
  const Guard guard(mutex_);
  return copied_;
}

std::vector<std::string> SimDriver::Violations() const {
  const Guard guard(mutex_);
  return violations_.list();
}

std::vector<std::string> SimDriver::Leaks() const {
  const SimResources left = Resources();
  std::vector<std::string> leaks;
  const auto note = [&](std::string_view kind, size_t count) {
    if (count > 0) leaks.push_back(std::string(kind) + ": " + std::to_string(count));
  };
  note("reservations", left.reservations);
  note("pages", left.pages);
  note("mappings", left.mappings);
  note("plain allocations", left.plain_allocations);
  note("streams", left.streams);
  note("events", left.events);
  note("graphs", left.graphs);
  return leaks;
}

StreamId SimDriver::IdOf(StreamHandle stream) {
  const Guard guard(mutex_);
  const sim::Stream* const found = streams_.Find(stream);
  return found == nullptr ? kNoStream : found->id;
}

Context SimDriver::ContextOf(StreamHandle stream) {
  const Guard guard(mutex_);
  const sim::Stream* const found = streams_.Find(stream);
  return found == nullptr ? Context() : found->context;
}

SimResources SimDriver::Resources() const {
  const Guard guard(mutex_);
  return {.reservations = memory_.reservations(),
          .pages = memory_.pages(),
          .mappings = memory_.mappings(),
          .plain_allocations = memory_.plain_allocations(),
          .streams = streams_.created(),
          .events = events_.size(),
          .graphs = graphs_.size(),
          .unfinished_work = timeline_.unfinished().size(),
          .addresses = memory_.addresses_taken()};
}

Bytes SimDriver::Used(DeviceId device) {
  const Guard guard(mutex_);
  return memory_.device(device).used;
}

Bytes SimDriver::PeakUsed(DeviceId device) {
  const Guard guard(mutex_);
  return memory_.device(device).peak_used;
}

Bytes SimDriver::HostUsed() {
  const Guard guard(mutex_);
  return memory_.device(memory_.host()).used;
}

void SimDriver::SetHeldByOthers(Bytes size, DeviceId device) {
  const Guard guard(mutex_);
  memory_.device(device).held_by_others = size;
}

bool SimDriver::IsAccessible(Range range, DeviceId device) const {
  const Guard guard(mutex_);
  return memory_.Has(device) && memory_.Translate(range, device).has_value();
}

bool SimDriver::ShareBytes(Range first, Range second) const {
  const Guard guard(mutex_);
  const auto a = memory_.Translate(first, std::nullopt);
  const auto b = memory_.Translate(second, std::nullopt);
  return a && b && sim::Overlap(*a, *b);
}

std::optional<SimFill> SimDriver::LastFill() const {
  const Guard guard(mutex_);
  return last_fill_;
}

sim::Stream* SimDriver::RequireRunning(StreamHandle handle) {
  sim::Stream* stream = nullptr;
  const Code code = FindRunning(handle, stream);
  if (code == Code::kOk) return stream;
  if (code == Code::kCaptureUnsupported || code == Code::kCaptureImplicit) {
    violations_.Report("capture: " + sim::Name(stream->id) + " cannot wait or be held during one");
  }
  return nullptr;
}

void SimDriver::ReportImplicitCapture(Code code) {
  if (code != Code::kCaptureImplicit) return;
  violations_.Report("capture: the legacy stream was used while a blocking stream captures");
}

void SimDriver::EndContext(const Context& context) {
  timeline_.Abandon(context.handle);
  graphs_.DestroyExecutables(context);
  events_.DestroyAll(context);
  memory_.FreeAllPlain(context);
  streams_.EndContext(context);
}

}  // namespace tarn
