// One process's profile, checked and in order of time.
#ifndef TARN_TOOLS_REPORT_READ_PROFILE_H_
#define TARN_TOOLS_REPORT_READ_PROFILE_H_

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/status.h"
#include "allocator/profile/format/cursor.h"
#include "allocator/profile/format/records.h"

namespace tarn::report {

using profile::Activity;
using profile::Source;

// The times [begin, end), in nanoseconds.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t length() const { return end - begin; }
  bool Contains(int64_t time) const { return begin <= time && time < end; }
  auto operator<=>(const Interval&) const = default;
};

struct StreamKey {
  uint32_t device = 0;
  uint64_t id = 0;

  auto operator<=>(const StreamKey&) const = default;
};

// A record that stays in the file's bytes, as there may be tens of millions.
template <typename Record>
struct Stored {
  int64_t time = 0;
  const char* header = nullptr;

  profile::RecordType type() const { return Header().type; }
  Record Load() const {
    return profile::Decode<Record>({header + sizeof(profile::RecordHeader), Header().size});
  }

 private:
  profile::RecordHeader Header() const {
    return profile::Decode<profile::RecordHeader>({header, sizeof(profile::RecordHeader)});
  }
};

// Allocations and frees have the same fields.
using Block = profile::AllocateRecord;

inline bool IsWork(Activity activity) {
  return activity != Activity::kWait && activity != Activity::kPhase;
}

inline constexpr size_t kMostStackFrames = 128;

// Every span's op exists, every enumeration has a known value, nothing ends before it starts, and
// no difference between two times overflows.
struct Profile {
  std::string path;
  std::shared_ptr<const void> mapping;  // Keeps the file's bytes.
  // The bytes of what Derive added. They never move.
  std::shared_ptr<std::deque<std::string>> derived = std::make_shared<std::deque<std::string>>();

  profile::ProcessRecord process;
  int64_t rank = 0;          // Distinct among the profiles that were opened together.
  int64_t start_offset = 0;  // How long after the earliest of those this one began.
  Interval extent;           // Holds every event.

  std::vector<std::string_view> strings = {std::string_view()};  // These three are by id.
  std::vector<profile::FrameRecord> frames = {profile::FrameRecord()};
  std::vector<profile::OpRecord> ops = {profile::OpRecord()};
  std::map<uint32_t, profile::DeviceRecord> devices;
  std::map<uint32_t, profile::PoolRecord> pools;
  std::map<StreamKey, profile::StringId> stream_names;
  // What stands for a native frame whose line was found: several frames, if calls were inlined.
  std::map<profile::FrameId, std::vector<std::string>> source_lines;
  std::vector<std::string> lookup_problems;  // Why other native frames have none.

  std::vector<Stored<Block>> blocks;
  std::map<StreamKey, std::vector<Stored<profile::SpanRecord>>> spans;  // By their starts.
  std::vector<profile::PoolEventRecord> pool_events;                    // By their ends.
  std::vector<profile::HostWaitRecord> host_waits;
  std::vector<profile::StepRecord> steps;
  std::vector<profile::ScopeRecord> scopes;
  std::vector<profile::OutOfMemoryRecord> failures;
  std::vector<profile::PauseRecord> pauses;
  std::vector<Interval> coverage;  // Disjoint. No span is missing from these stretches.

  uint64_t recorded_spans = 0;
  uint64_t dropped_blocks = 0;
  uint64_t dropped_spans = 0;
  bool ended = false;                // The process ended in good order.
  std::optional<size_t> damaged_at;  // The byte at which reading stopped before a bad record.

  // Empty for an id that is not defined.
  std::string Text(profile::StringId id) const;
  // Up to `most` frames of a call stack, from its call site outwards. The call site is the
  // innermost frame that is not in the headers of Tarn, CUDA or the standard library.
  std::vector<std::string> Stack(profile::FrameId stack, size_t most = kMostStackFrames) const;
  std::string StreamName(StreamKey stream) const;
  const profile::OpRecord& Op(profile::OpId id) const { return ops[static_cast<size_t>(id)]; }
  // Its name, or failing that its kind.
  std::string OpName(profile::OpId id) const;
  std::string PoolName(uint32_t pool) const;
  uint32_t DeviceOfPool(uint32_t pool) const;
  bool Communicates() const;

  // For what only several profiles together show. The caller puts the span in its place.
  profile::OpId Derive(std::string name, std::string kind, Activity activity);
  Stored<profile::SpanRecord> Derive(const profile::SpanRecord& span);

  // Nanoseconds since the earliest of the profiles began.
  int64_t OnCommonClock(int64_t time) const { return time - process.time + start_offset; }
};

std::string DeviceName(uint32_t device);

// Fills `source_lines` from the programs and libraries that are still as they were recorded.
void LookUpLines(Profile& profile);

// The result refers to `bytes`. It fails only if they are not a profile of a known version.
Result<Profile> ParseProfile(std::string_view bytes);

// The first byte of a pickle of protocol 2 or later, and so of a PyTorch memory snapshot.
inline constexpr char kPickleStart = '\x80';

// Puts them in order of rank, on one clock. Unless the files give distinct ranks, they are numbered
// as given. A file may also be a PyTorch memory snapshot.
Result<std::vector<Profile>> OpenProfiles(const std::vector<std::string>& paths);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_READ_PROFILE_H_
