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
  if (Launch(range, stream) == Code::kCaptureImplicit) {
    violations_.Report("capture: the legacy stream was used while a blocking stream captures");
  }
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
  sim::Stream* const first = RequireRunning(earlier);
  sim::Stream* const second = RequireRunning(later);
  if (first == nullptr || second == nullptr || first == second) return;
  const sim::Frontier& point = streams_.Issue(*first, Now());
  streams_.Issue(*second, Now()).Merge(point);
}

Code SimDriver::BeginCapture(StreamHandle stream) {
  const Guard guard(mutex_);
  sim::Stream* const found = streams_.Find(stream);
  return found == nullptr ? Code::kInvalidHandle : streams_.BeginCapture(*found);
}

Code SimDriver::EndCapture(StreamHandle stream) {
  const Guard guard(mutex_);
  sim::Stream* const found = streams_.Find(stream);
  return found == nullptr ? Code::kInvalidHandle : streams_.EndCapture(*found);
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

void SimDriver::HandOut(Range range, std::optional<StreamHandle> stream) {
  const Guard guard(mutex_);
  StreamId owner = kNoStream;
  std::optional<DeviceId> device;
  sim::Frontier after;
  if (stream) {
    const sim::Stream* const found = streams_.Find(*stream);
    if (found == nullptr) return;
    owner = found->id;
    device = found->context.device;
    // A graph may be launched on any stream, so the capturing stream's order does not protect it.
    if (found->capture == sim::Capture::kNone) after = streams_.Next(*found);
  }
  auto footprint = memory_.Translate(range, device);
  if (!footprint) {
    violations_.Report("inaccessible: " + sim::Name(range) + " went to " + sim::Name(owner));
    return;
  }
  oracle_.HandOut(range, std::move(*footprint), owner, after);
}

void SimDriver::TakeBack(Address start) {
  const Guard guard(mutex_);
  oracle_.TakeBack(start);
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
  if (FindRunning(handle, stream) == Code::kOk) return stream;
  if (stream != nullptr) {
    violations_.Report("capture: " + sim::Name(stream->id) + " cannot wait or be held during one");
  }
  return nullptr;
}

}  // namespace tarn
