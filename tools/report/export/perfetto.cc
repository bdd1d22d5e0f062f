#include <fmt/format.h>

#include <map>
#include <string>

#include "tools/report/analysis/memory_walk.h"
#include "tools/report/export/exports.h"
#include "tools/report/table/forms.h"

namespace tarn::report {
namespace {

// Writes one rank's events, each after a comma. Times are in microseconds.
class RankWriter {
 public:
  RankWriter(const Analysis& analysis, std::ostream& out)
      : profile_(analysis.profile), selection_(analysis.selection), out_(out) {}

  void Write() {
    Event('M', 0,
          R"("name":"process_name","args":{"name":)" +
              JsonString(fmt::format("rank {}", profile_.rank)) + "}");
    for (const Step& step : selection_.steps) {
      Slice(Track("steps"), step.time, fmt::format(R"("name":"step {}")", step.number));
    }
    for (const auto& [stream, spans] : profile_.spans) WriteStream(stream);
    for (const profile::HostWaitRecord& wait : profile_.host_waits) {
      if (!selection_.host.Contains(wait.start)) continue;
      Slice(Track(fmt::format("thread {}", wait.thread)), {wait.start, wait.end},
            R"("name":"synchronise","cat":"wait")");
    }
    WriteMemory();
  }

 private:
  void Event(char phase, size_t track, std::string_view fields) {
    out_ << fmt::format(",\n{{\"ph\":\"{}\",\"pid\":{},\"tid\":{},{}}}", phase, profile_.rank + 1,
                        track, fields);
  }

  void Slice(size_t track, Interval time, std::string_view fields) {
    Event('X', track,
          fmt::format(R"("ts":{:.3f},"dur":{:.3f},{})", profile_.OnCommonClock(time.begin) / 1e3,
                      time.length() / 1e3, fields));
  }

  size_t NewTrack(const std::string& name) {
    Event('M', ++tracks_, R"("name":"thread_name","args":{"name":)" + JsonString(name) + "}");
    return tracks_;
  }

  size_t Track(const std::string& name) {
    size_t& track = named_tracks_[name];
    if (track == 0) track = NewTrack(name);
    return track;
  }

  // It leaves "args" open.
  const std::string& OpFields(profile::OpId id) {
    std::string& fields = op_fields_[id];
    if (fields.empty()) {
      const profile::OpRecord& op = profile_.Op(id);
      const auto text = [this](profile::StringId s) { return JsonString(profile_.Text(s)); };
      fields = fmt::format(R"("name":{},"cat":{},"args":{{"phase":{},"shapes":{},"algorithm":{})",
                           JsonString(profile_.OpName(id)), text(op.kind), text(op.phase),
                           text(op.shapes), text(op.algorithm));
    }
    return fields;
  }

  // Slices on a track must nest, so phases and CUPTI's spans get tracks of their own.
  void WriteStream(StreamKey stream) {
    std::map<std::string_view, size_t> tracks;
    for (const auto& stored : profile_.spans.at(stream)) {
      const profile::SpanRecord span = stored.Load();
      if (!selection_.host.Contains(span.queued)) continue;
      std::string_view suffix = span.source == Source::kCupti ? " (CUPTI)" : "";
      if (profile_.Op(span.op).activity == Activity::kPhase) suffix = " (phases)";
      size_t& track = tracks[suffix];
      if (track == 0) {
        track = NewTrack(
            fmt::format("{} {}{}", DeviceName(stream.device), profile_.StreamName(stream), suffix));
      }
      Slice(
          track, {span.start, span.end},
          fmt::format(R"({},"flops":{},"bytes":{}}})", OpFields(span.op), span.flops, span.bytes));
    }
  }

  void WriteMemory() {
    MemoryWalk walk(profile_);
    while (const std::optional<MemoryLevel> level = walk.Next()) {
      if (!selection_.host.Contains(level->time)) continue;
      Event('C', 0,
            fmt::format(R"("ts":{:.3f},"name":"{} bytes","args":{{"live":{},"reserved":{}}})",
                        profile_.OnCommonClock(level->time) / 1e3, DeviceName(level->device),
                        level->live, level->reserved));
    }
  }

  const Profile& profile_;
  const Selection& selection_;
  std::ostream& out_;
  size_t tracks_ = 0;
  std::map<std::string, size_t> named_tracks_;
  std::map<profile::OpId, std::string> op_fields_;
};

}  // namespace

void WritePerfetto(Job job, std::ostream& out) {
  out << R"({"displayTimeUnit":"ns","traceEvents":[)" << '\n'
      << R"({"ph":"M","pid":0,"tid":0,"name":"process_name","args":{"name":"tarn"}})";
  for (const Analysis& analysis : job) RankWriter(analysis, out).Write();
  out << "\n]}\n";
}

}  // namespace tarn::report
