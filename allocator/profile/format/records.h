// The records of a profile file. docs/profile-format.md has the rules for reading them.
//
// A record is stored as its bytes in memory, so none has padding, and each grows only at its end.
// Times are nanoseconds on the process's monotonic clock.
#ifndef TARN_ALLOCATOR_PROFILE_FORMAT_RECORDS_H_
#define TARN_ALLOCATOR_PROFILE_FORMAT_RECORDS_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace tarn::profile {

inline constexpr std::array<char, 8> kMagic = {'T', 'A', 'R', 'N', 'P', 'R', 'O', 'F'};
inline constexpr uint32_t kVersion = 1;

struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t reserved = 0;
};

enum class RecordType : uint32_t {
  kNone,
  kString,  // A StringId, and then the text.
  kProcess,
  kDevice,
  kPool,
  kStream,
  kFrame,
  kAllocate,
  kFree,
  kPoolEvent,
  kOp,
  kSpan,
  kHostWait,
  kStep,
  kScope,
  kCoverage,
  kDropped,
  kOutOfMemory,
  kEnd,
  kPause,
};

struct RecordHeader {
  RecordType type{};
  uint32_t size = 0;  // Of what follows. At most kMaxRecordSize.
};

inline constexpr uint32_t kMaxRecordSize = 1U << 20;

// Each kind of id counts from 1, and is defined before it is used. Zero is none, or empty text.
enum class StringId : uint32_t {};
enum class FrameId : uint32_t {};
enum class OpId : uint32_t {};

inline constexpr uint64_t kNoStreamId = UINT64_MAX;          // Calls such as tarnMalloc.
inline constexpr uint64_t kGraphsStreamId = UINT64_MAX - 1;  // Any stream that is capturing.
inline constexpr uint32_t kHostDevice = 63;                  // Pinned memory.

enum class Precision : uint8_t { kUnknown, kFp64, kFp32, kTf32, kFp16, kBf16, kFp8, kInt8 };
inline constexpr std::array<std::string_view, 8> kPrecisionNames = {"",     "fp64", "fp32", "tf32",
                                                                    "fp16", "bf16", "fp8",  "int8"};

// The first record that is not a string.
struct ProcessRecord {
  static constexpr RecordType kType = RecordType::kProcess;
  int64_t time = 0;       // When the recording began,
  int64_t unix_time = 0;  // and the same moment in nanoseconds since 1970.
  uint32_t pid = 0;
  int32_t rank = -1;  // -1 outside a job of several ranks.
  StringId host{};
  StringId command{};
};

// Rates are per second, and zero where unknown.
struct DeviceRecord {
  static constexpr RecordType kType = RecordType::kDevice;
  uint32_t device = 0;
  StringId name{};
  uint64_t capacity = 0;
  uint64_t peak_bytes = 0;
  std::array<uint64_t, 8> peak_flops{};  // By Precision, for dense operands.
};

struct PoolRecord {
  static constexpr RecordType kType = RecordType::kPool;
  uint32_t pool = 0;
  uint32_t device = 0;
  StringId name{};
};

// Only named streams have one. It can come at any time, and the last one holds.
struct StreamRecord {
  static constexpr RecordType kType = RecordType::kStream;
  uint64_t stream = 0;
  uint32_t device = 0;
  StringId name{};
};

// A call stack is its innermost frame. `caller` is always a smaller id.
struct FrameRecord {
  static constexpr RecordType kType = RecordType::kFrame;
  FrameId id{};
  FrameId caller{};
  StringId text{};  // Such as "train.py:12 in step" or "Model::Load() (app+0x41f2)".
  // For a native frame, what a reader needs to look its line up.
  StringId object{};     // The absolute path of the program or library.
  uint64_t address = 0;  // Of the call, as that file's symbols count it.
  int64_t modified = 0;  // When that file was last written, in seconds since 1970.
};

inline constexpr uint32_t kNotTimed = UINT32_MAX;

// An allocation's time is when it returned and a free's is when it was called, so in order of time
// no two live blocks overlap. A free repeats the block's size, pool, tag and stack.
template <RecordType Type>
struct BlockRecord {
  static constexpr RecordType kType = Type;
  int64_t time = 0;
  uint64_t address = 0;
  uint64_t size = 0;    // As requested.
  uint64_t stream = 0;  // Of this call.
  uint32_t pool = 0;
  uint32_t thread = 0;
  StringId tag{};  // The open scopes, as "outer/inner".
  FrameId stack{};
  uint32_t host_ns = kNotTimed;  // How long the call took.
  uint32_t device = 0;
};
using AllocateRecord = BlockRecord<RecordType::kAllocate>;
using FreeRecord = BlockRecord<RecordType::kFree>;

enum class PoolEventKind : uint32_t { kPagesCreated, kPagesMoved, kPagesReleased, kWaited };

struct PoolEventRecord {
  static constexpr RecordType kType = RecordType::kPoolEvent;
  int64_t start = 0;  // Of the time in the driver, or of the wait.
  int64_t end = 0;
  uint64_t stream = 0;
  uint64_t pages = 0;
  uint64_t reserved = 0;  // By the pool, afterwards.
  uint32_t pool = 0;
  PoolEventKind kind{};
  uint64_t limit = UINT64_MAX;  // The pool's, if it has one.
};

// A pool was paused or resumed. A PoolEventRecord has the pages, and the reserved bytes afterwards.
struct PauseRecord {
  static constexpr RecordType kType = RecordType::kPause;
  int64_t start = 0;
  int64_t end = 0;
  uint64_t size = 0;          // Of the pages that keep their addresses.
  uint64_t copied = 0;        // To the host, or back.
  uint64_t host_buffers = 0;  // Pinned by the pool, afterwards.
  uint32_t pool = 0;
  uint32_t is_resume = 0;
};

enum class Activity : uint8_t {
  kCompute,
  kCommunication,
  kZero,
  kCopyToDevice,
  kCopyToHost,
  kCopyOnDevice,  // Also between devices.
  kWait,          // The stream waited for an event. It is not work.
  kPhase,         // Encloses other spans. It is not work.
};

// What spans have in common. Equal descriptors share a record.
struct OpRecord {
  static constexpr RecordType kType = RecordType::kOp;
  OpId id{};
  StringId name{};  // Such as "layer1.conv2".
  StringId kind{};  // Such as "convolution". Never empty.
  StringId phase{};
  StringId shapes{};
  StringId algorithm{};
  Activity activity{};
  Precision storage{};
  Precision compute{};
  std::array<uint8_t, 5> reserved{};
};

enum class Source : uint32_t {
  kEvents,  // The program's annotation, timed by a pair of events.
  kCupti,   // One kernel, copy, fill or wait. It may lie inside a span of the other source.
};

// A stretch of a stream's time, on the host's clock.
struct SpanRecord {
  static constexpr RecordType kType = RecordType::kSpan;
  int64_t start = 0;
  int64_t end = 0;
  int64_t queued = 0;  // When the host queued it, which decides its step.
  // The part of [start, end] that belongs to waits inside it, which have spans of their own. Its
  // time is end - start - waited.
  int64_t waited = 0;
  uint64_t stream = 0;
  uint64_t flops = 0;                   // Zero if unknown.
  uint64_t bytes = 0;                   // Read and written; for a copy or a fill, its size.
  uint64_t other_stream = kNoStreamId;  // For a wait: whose work it waited for, if known.
  OpId op{};
  uint32_t device = 0;
  uint32_t thread = 0;
  Source source{};
  uint32_t depth = 0;  // How many ops of its source enclose it on its stream. Phases do not count.
  uint32_t reserved = 0;
  uint64_t collective = 0;  // If not zero, the same for one collective call on all its ranks.
};

enum class HostWaitKind : uint32_t { kStream, kEvent, kDevice };

// A host thread waited for the device.
struct HostWaitRecord {
  static constexpr RecordType kType = RecordType::kHostWait;
  int64_t start = 0;
  int64_t end = 0;
  uint64_t stream = kNoStreamId;
  uint32_t device = 0;
  uint32_t thread = 0;
  HostWaitKind kind{};
  Source source{};
};

// The end of step `step`, counted from 0. The first step begins with the recording.
struct StepRecord {
  static constexpr RecordType kType = RecordType::kStep;
  int64_t time = 0;
  uint64_t step = 0;
};

// A scope that has closed.
struct ScopeRecord {
  static constexpr RecordType kType = RecordType::kScope;
  int64_t start = 0;
  int64_t end = 0;
  uint64_t peak = 0;  // The most that was live at once of what was allocated in it.
  StringId tag{};
  uint32_t thread = 0;
};

// CUPTI saw all the work of every stream in [start, end], so a gap there is idle time. Any other
// gap is unobserved. Stretches may touch or overlap.
struct CoverageRecord {
  static constexpr RecordType kType = RecordType::kCoverage;
  int64_t start = 0;
  int64_t end = 0;
};

// Events from before `time` are missing.
struct DroppedRecord {
  static constexpr RecordType kType = RecordType::kDropped;
  int64_t time = 0;
  uint64_t host_events = 0;  // Allocations and frees.
  uint64_t spans = 0;
};

struct OutOfMemoryRecord {
  static constexpr RecordType kType = RecordType::kOutOfMemory;
  int64_t time = 0;
  uint64_t size = 0;
  uint64_t stream = 0;
  uint32_t device = 0;
  StringId report{};  // The explanation that the program got, in several lines.
  StringId tag{};     // These two are the request's.
  FrameId stack{};
  uint64_t limit = 0;  // The most that its pools could have reserved then. Zero if unknown.
};

// The last record of a process that ended in good order.
struct EndRecord {
  static constexpr RecordType kType = RecordType::kEnd;
  int64_t time = 0;
};

}  // namespace tarn::profile

#endif  // TARN_ALLOCATOR_PROFILE_FORMAT_RECORDS_H_
