#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "tools/report/read/profile.h"

namespace tarn::report {
namespace {

using profile::Decode;
using profile::RecordType;

// 18 years of uptime, and the year 2116.
constexpr int64_t kMaxTime = int64_t{1} << 59;
constexpr int64_t kMaxUnixTime = int64_t{1} << 62;

bool IsTime(int64_t time) { return -kMaxTime < time && time < kMaxTime; }

// Its `Add` calls are false for a record that no writer would make, and then change nothing.
class Parser {
 public:
  bool Add(const profile::RawRecord& raw);
  Profile Finish() &&;

 private:
  bool AddString(std::string_view body);
  bool Add(const profile::ProcessRecord& process);
  bool Add(profile::OpRecord op);
  bool Add(const profile::SpanRecord& span, const char* header);
  bool Add(const profile::DroppedRecord& dropped);
  // Widens the profile's extent.
  bool Note(int64_t start, int64_t end);
  void MergeCoverage();

  Profile profile_{.extent = {kMaxTime, -kMaxTime}};
  int64_t spans_missing_until_ = -kMaxTime;
};

template <typename Record>
bool KeepIf(bool valid, const Record& record, std::vector<Record>& records) {
  if (valid) records.push_back(record);
  return valid;
}

bool Parser::Add(const profile::RawRecord& raw) {
  const char* const header = raw.body.data() - sizeof(profile::RecordHeader);
  switch (raw.type) {
    case RecordType::kString:
      return AddString(raw.body);
    case RecordType::kProcess:
      return Add(Decode<profile::ProcessRecord>(raw.body));
    case RecordType::kDevice: {
      const auto device = Decode<profile::DeviceRecord>(raw.body);
      profile_.devices[device.device] = device;
      return true;
    }
    case RecordType::kPool: {
      const auto pool = Decode<profile::PoolRecord>(raw.body);
      profile_.pools[pool.pool] = pool;
      return true;
    }
    case RecordType::kStream: {
      const auto stream = Decode<profile::StreamRecord>(raw.body);
      profile_.stream_names[{stream.device, stream.stream}] = stream.name;
      return true;
    }
    case RecordType::kFrame: {
      const auto frame = Decode<profile::FrameRecord>(raw.body);
      return KeepIf(
          static_cast<size_t>(frame.id) == profile_.frames.size() && frame.caller < frame.id, frame,
          profile_.frames);
    }
    case RecordType::kAllocate:
    case RecordType::kFree: {
      const int64_t time = Decode<Block>(raw.body).time;
      return KeepIf(Note(time, time), {time, header}, profile_.blocks);
    }
    case RecordType::kPoolEvent: {
      const auto event = Decode<profile::PoolEventRecord>(raw.body);
      return KeepIf(event.kind <= profile::PoolEventKind::kWaited && Note(event.start, event.end),
                    event, profile_.pool_events);
    }
    case RecordType::kOp:
      return Add(Decode<profile::OpRecord>(raw.body));
    case RecordType::kSpan:
      return Add(Decode<profile::SpanRecord>(raw.body), header);
    case RecordType::kHostWait: {
      const auto wait = Decode<profile::HostWaitRecord>(raw.body);
      const bool known =
          wait.kind <= profile::HostWaitKind::kDevice && wait.source <= Source::kCupti;
      return KeepIf(known && Note(wait.start, wait.end), wait, profile_.host_waits);
    }
    case RecordType::kStep: {
      const auto step = Decode<profile::StepRecord>(raw.body);
      return KeepIf(Note(step.time, step.time), step, profile_.steps);
    }
    case RecordType::kScope: {
      const auto scope = Decode<profile::ScopeRecord>(raw.body);
      return KeepIf(Note(scope.start, scope.end), scope, profile_.scopes);
    }
    case RecordType::kCoverage: {
      const auto stretch = Decode<profile::CoverageRecord>(raw.body);
      return KeepIf(IsTime(stretch.start) && IsTime(stretch.end), {stretch.start, stretch.end},
                    profile_.coverage);
    }
    case RecordType::kDropped:
      return Add(Decode<profile::DroppedRecord>(raw.body));
    case RecordType::kOutOfMemory: {
      const auto failure = Decode<profile::OutOfMemoryRecord>(raw.body);
      return KeepIf(Note(failure.time, failure.time), failure, profile_.failures);
    }
    case RecordType::kPause: {
      const auto pause = Decode<profile::PauseRecord>(raw.body);
      return KeepIf(Note(pause.start, pause.end), pause, profile_.pauses);
    }
    case RecordType::kEnd: {
      const int64_t time = Decode<profile::EndRecord>(raw.body).time;
      profile_.ended = Note(time, time);
      return profile_.ended;
    }
    default:
      // A later release's type, unless it is the zeros that a crashed file system leaves.
      return static_cast<uint32_t>(raw.type) != 0;
  }
}

bool Parser::AddString(std::string_view body) {
  if (body.size() < sizeof(profile::StringId)) return false;
  return KeepIf(Decode<uint32_t>(body) == profile_.strings.size(),
                body.substr(sizeof(profile::StringId)), profile_.strings);
}

bool Parser::Add(const profile::ProcessRecord& process) {
  if (process.unix_time < 0 || process.unix_time > kMaxUnixTime) return false;
  if (!Note(process.time, process.time)) return false;
  profile_.process = process;
  return true;
}

bool Parser::Add(profile::OpRecord op) {
  for (profile::Precision* precision : {&op.storage, &op.compute}) {
    if (static_cast<size_t>(*precision) >= profile::kPrecisionNames.size()) *precision = {};
  }
  return KeepIf(
      static_cast<size_t>(op.id) == profile_.ops.size() && op.activity <= Activity::kPhase, op,
      profile_.ops);
}

bool Parser::Add(const profile::SpanRecord& span, const char* header) {
  if (static_cast<size_t>(span.op) >= profile_.ops.size() || span.source > Source::kCupti ||
      !IsTime(span.queued) || !Note(span.start, span.end)) {
    return false;
  }
  profile_.spans[{span.device, span.stream}].push_back({span.start, header});
  ++profile_.recorded_spans;
  return true;
}

bool Parser::Add(const profile::DroppedRecord& dropped) {
  if (!IsTime(dropped.time)) return false;
  profile_.dropped_blocks += dropped.host_events;
  profile_.dropped_spans += dropped.spans;
  if (dropped.spans != 0) spans_missing_until_ = std::max(spans_missing_until_, dropped.time);
  return true;
}

bool Parser::Note(int64_t start, int64_t end) {
  if (!IsTime(start) || !IsTime(end) || end < start) return false;
  profile_.extent = {std::min(profile_.extent.begin, start), std::max(profile_.extent.end, end)};
  return true;
}

void Parser::MergeCoverage() {
  std::ranges::sort(profile_.coverage);
  std::vector<Interval>& merged = profile_.coverage;
  for (Interval stretch : std::exchange(merged, {})) {
    // A gap that may be a dropped span is not known to be idle.
    stretch.begin = std::max(stretch.begin, spans_missing_until_);
    if (stretch.length() <= 0) continue;
    if (merged.empty() || merged.back().end < stretch.begin) merged.push_back(stretch);
    merged.back().end = std::max(merged.back().end, stretch.end);
  }
}

Profile Parser::Finish() && {
  if (profile_.extent.length() < 0) profile_.extent = {};
  // A merge sort stays fast on the sorted runs that each thread's events come in.
  std::ranges::stable_sort(profile_.blocks, {}, &Stored<Block>::time);
  for (auto& [stream, spans] : profile_.spans) {
    std::ranges::stable_sort(spans, {}, &Stored<profile::SpanRecord>::time);
  }
  std::ranges::stable_sort(profile_.pool_events, {}, &profile::PoolEventRecord::end);
  std::ranges::sort(profile_.host_waits, {}, &profile::HostWaitRecord::start);
  std::ranges::sort(profile_.steps, {}, [](auto& step) { return std::pair(step.time, step.step); });
  std::ranges::sort(profile_.failures, {}, &profile::OutOfMemoryRecord::time);
  std::ranges::stable_sort(profile_.pauses, {}, &profile::PauseRecord::end);
  MergeCoverage();
  return std::move(profile_);
}

}  // namespace

Result<Profile> ParseProfile(std::string_view bytes) {
  const auto header = Decode<profile::FileHeader>(bytes);
  if (bytes.size() < sizeof header || header.magic != profile::kMagic || header.version == 0) {
    return Status(Code::kInvalidValue,
                  "not a Tarn profile or a PyTorch memory snapshot. Run a program with "
                  "TARN_OPTIONS=profile=FILE to get one");
  }
  if (header.version > profile::kVersion) {
    return Status(Code::kNotSupported,
                  fmt::format("the profile has version {}, and this tarn reads up to version {}. "
                              "Use a newer tarn",
                              header.version, profile::kVersion));
  }

  Parser parser;
  profile::Cursor cursor(bytes.substr(sizeof header));
  std::string_view unread = cursor.rest();
  std::optional<profile::RawRecord> record;
  while ((record = cursor.Next()) && parser.Add(*record)) unread = cursor.rest();

  Profile parsed = std::move(parser).Finish();
  if (record || Decode<profile::RecordHeader>(unread).size > profile::kMaxRecordSize) {
    parsed.damaged_at = bytes.size() - unread.size();
  }
  return parsed;
}

}  // namespace tarn::report
