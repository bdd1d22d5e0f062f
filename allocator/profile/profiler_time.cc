// The profiler's ops, waits and steps.
#include <fmt/format.h>

#include "allocator/profile/profiler_parts.h"

namespace tarn {

using profile::Activity;
using Timed = SpanTimer::Timed;

// Waits are timed at every level, so that no op's or phase's time includes one.
bool Profiler::Times(Activity activity) const {
  switch (level()) {
    case TimingLevel::kOff:
      return false;
    case TimingLevel::kOps:
      return true;
    case TimingLevel::kPhases:
      return activity == Activity::kPhase || activity == Activity::kWait;
    case TimingLevel::kCommunication:
      return activity == Activity::kCommunication || activity == Activity::kPhase ||
             activity == Activity::kWait;
  }
  return false;
}

bool Profiler::Wants(Activity activity) const {
  return Times(activity) || (activity == Activity::kPhase && level() != TimingLevel::kOff) ||
         (parts_->nvtx != nullptr && !finished_.load());
}

Result<std::unique_ptr<Span>> Profiler::BeginOp(const std::optional<StreamInCall>& stream,
                                                const OpDescriptor& op) {
  std::unique_ptr<Span> span;
  if (!Wants(op.activity)) return span;
  const Timed timed = Times(op.activity) ? Timed::kYes : Timed::kNo;
  if (stream && (timed == Timed::kYes || op.activity == Activity::kPhase)) {
    DescribeDevice(stream->context.device);
    TARN_TRY(begun, parts_->timer.Begin(*stream, op, timed));
    span = std::move(*begun);
  }
  if (parts_->nvtx != nullptr) {
    if (span == nullptr) span = std::make_unique<Span>();
    span->range = parts_->nvtx->BeginRange(std::string(op.name));
  }
  return span;
}

Result<std::unique_ptr<Span>> Profiler::BeginZeroing(const StreamInCall& stream, Bytes size) {
  return parts_->timer.Begin(stream, {.name = "zero", .activity = Activity::kZero, .bytes = size},
                             Timed::kYes);
}

Status Profiler::End(std::unique_ptr<Span> span) {
  if (span == nullptr || finished_.load()) return {};
  if (span->range) parts_->nvtx->EndRange(*span->range);
  return parts_->timer.End(std::move(span));
}

Status Profiler::WaitOnHost(profile::HostWaitKind kind, DeviceId device, StreamId stream,
                            const std::function<Status()>& wait) {
  SpanTimer& timer = parts_->timer;
  std::vector<std::unique_ptr<Span>> stalls;
  for (const StreamInCall& timed : timer.StreamsBeingTimed()) {
    // A timer that fails must not keep the program from its wait.
    auto stall =
        timer.Begin(timed, {.name = "wait for host", .activity = Activity::kWait}, Timed::kYes);
    if (stall.ok()) stalls.push_back(std::move(*stall));
  }
  const int64_t start = HostNow();
  Status status = wait();
  const int64_t end = HostNow();
  for (auto& stall : stalls) (void)timer.End(std::move(stall));

  timer.AddHostWait({device, stream}, Duration(end - start));
  if (History* const history = parts_->history()) {
    history->Add(profile::HostWaitRecord{start, end, static_cast<uint64_t>(stream),
                                         static_cast<uint32_t>(device), ThisThreadId(), kind,
                                         profile::Source::kEvents});
    timer.CatchUpIfDue();
  }
  return status;
}

void Profiler::Step() {
  if (finished_.load()) return;
  {
    const Guard guard(mutex_);
    if (History* const history = parts_->history())
      history->Add(profile::StepRecord{HostNow(), steps_});
    if (parts_->nvtx != nullptr) parts_->nvtx->Mark(fmt::format("end of step {}", steps_));
    ++steps_;
  }
  parts_->timer.CatchUpIfDue();
}

void Profiler::Name(const StreamInCall& stream, std::string_view name) {
  parts_->timer.Name({stream.context.device, stream.id}, name);
  if (parts_->nvtx != nullptr) parts_->nvtx->NameStream(stream.handle, std::string(name));
  if (History* const history = parts_->history())
    history->Name({stream.context.device, stream.id}, name);
  const Guard guard(parts_->names_mutex);
  parts_->names.Use({stream.context.device, stream.id}) = name;
}

std::string Profiler::NameOf(DeviceId device, StreamId stream) {
  const Guard guard(parts_->names_mutex);
  const std::string* const name = parts_->names.Find({device, stream});
  return name != nullptr ? *name : std::string();
}

}  // namespace tarn
