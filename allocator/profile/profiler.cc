#include "allocator/profile/profiler.h"

#include <utility>

namespace tarn {

Profiler::~Profiler() {
  for (const auto& [key, track] : tracks_) {
    for (const auto& span : track.queued) Recycle(*span);
  }
  for (const auto& [context, events] : spare_by_context_) {
    for (const EventHandle event : events) (void)driver_.DestroyEvent(event);
  }
}

void Profiler::Name(const StreamInCall& stream, std::string_view name) {
  const Guard guard(mutex_);
  TrackOf(stream).stats.name = name;
}

void Profiler::AddHostTime(const StreamInCall& stream, Timing StreamTimes::* call, Duration time) {
  const Guard guard(mutex_);
  (TrackOf(stream).stats.times.*call).Add(time);
}

Result<std::unique_ptr<Profiler::Span>> Profiler::Begin(const StreamInCall& stream, Work work,
                                                        std::string_view name) {
  auto span = std::make_unique<Span>(Span{stream, work, std::string(name)});
  Status status = TakeEvents(*span);
  if (status.ok()) {
    status = driver_.Check(driver_.RecordEvent(span->start, stream.handle), "starting a timer");
  }
  if (status.ok()) return span;
  const Guard guard(mutex_);
  Recycle(*span);
  return status;
}

Status Profiler::End(std::unique_ptr<Span> span) {
  // An event recorded in a capture has no time, so a span that one has overtaken is dropped.
  StreamState state;
  Code code = driver_.Identify(span->stream.handle, state);
  const bool timed = code == Code::kOk && !state.capturing && state.id == span->stream.id;
  if (timed) code = driver_.RecordEvent(span->end, span->stream.handle);

  const Guard guard(mutex_);
  if (timed && code == Code::kOk) {
    TrackOf(span->stream).queued.push_back(std::move(span));
  } else {
    Recycle(*span);
  }
  return driver_.Check(code, "stopping a timer");
}

std::vector<StreamStats> Profiler::Streams() {
  const Guard guard(mutex_);
  std::vector<StreamStats> rows;
  for (auto& [key, track] : tracks_) {
    ReadFinished(track);
    rows.push_back(track.stats);
  }
  return rows;
}

std::vector<OpStats> Profiler::Ops() {
  const Guard guard(mutex_);
  std::vector<OpStats> rows;
  for (auto& [key, track] : tracks_) {
    ReadFinished(track);
    for (const auto& [name, time] : track.ops) rows.push_back({track.stats.id, name, time});
  }
  return rows;
}

Profiler::Track& Profiler::TrackOf(const StreamInCall& stream) {
  Track& track = tracks_[{stream.context.device, stream.id}];
  track.stats.id = stream.id;
  track.stats.device = stream.context.device;
  return track;
}

void Profiler::ReadFinished(Track& track) {
  for (; !track.queued.empty(); track.queued.pop_front()) {
    const Span& span = *track.queued.front();
    if (driver_.QueryEvent(span.end) != Code::kOk) return;
    Duration time{};
    if (driver_.ElapsedTime(span.start, span.end, time) != Code::kOk) return;
    if (span.work == Work::kZero) {
      track.stats.times.zero.Add(time);
    } else {
      track.stats.times.ops.Add(time);
      track.ops[span.name].Add(time);
    }
    Recycle(span);
  }
}

void Profiler::Recycle(const Span& span) {
  for (const EventHandle event : {span.start, span.end}) {
    if (event != EventHandle()) spare_by_context_[span.stream.context.id].push_back(event);
  }
}

Status Profiler::TakeEvents(Span& span) {
  const Guard guard(mutex_);
  std::vector<EventHandle>& spare = spare_by_context_[span.stream.context.id];
  if (spare.size() < 2) {
    for (auto& [key, track] : tracks_) ReadFinished(track);
  }
  for (EventHandle* event : {&span.start, &span.end}) {
    if (spare.empty()) {
      EventHandle created{};
      TARN_RETURN_IF_ERROR(
          driver_.Check(driver_.CreateEvent(span.stream.context, EventKind::kTiming, created),
                        "creating a timer"));
      spare.push_back(created);
    }
    *event = spare.back();
    spare.pop_back();
  }
  return {};
}

}  // namespace tarn
