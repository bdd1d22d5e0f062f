// What a process publishes, and the bytes of its file.
#ifndef TARN_ALLOCATOR_LIVE_FILES_COUNTERS_H_
#define TARN_ALLOCATOR_LIVE_FILES_COUNTERS_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/status.h"
#include "allocator/base/units.h"

namespace tarn::live {

// The kinds of file. A viewer creates the second, and its owner removes it once the first has tags.
inline constexpr std::string_view kCountersKind = "counters";
inline constexpr std::string_view kTagsWantedKind = "tags";

inline constexpr std::chrono::milliseconds kPublishPeriod(500);
// Of each kind. The largest are kept.
inline constexpr size_t kMostRows = 1024;
inline constexpr size_t kMostCounterBytes = size_t{1} << 20;

// Text of any bytes but zero, cut to fit.
template <size_t kSize>
class ShortText {
 public:
  ShortText() = default;
  explicit ShortText(std::string_view text) { text.copy(bytes_.data(), kSize); }

  std::string_view view() const { return {bytes_.begin(), std::ranges::find(bytes_, '\0')}; }

 private:
  std::array<char, kSize> bytes_{};
};
using Name = ShortText<128>;

// As a row's device, it stands for pinned host memory.
inline constexpr int64_t kPinned = -1;

// A pool that is placed on the host has its live bytes as `overflow`, and no other bytes.
struct PoolRow {
  int64_t device = 0;  // As the process numbers it.
  std::array<uint8_t, 16> uuid{};
  Bytes capacity;
  uint64_t id = 0;
  Name name;
  Bytes live;
  Bytes cached;
  Bytes pending;
  Bytes paused;
  Bytes overflow;
  Bytes reserved;
  Bytes peak_reserved;
  Bytes limit = Bytes::Max();
  uint64_t allocations = 0;
  uint64_t allocations_per_second = 0;
  uint64_t failures = 0;
};

// A stream or a tag, over the pools of a device.
struct GroupRow {
  int64_t device = 0;
  uint64_t id = 0;  // Of a stream.
  Name name;
  Bytes live;
  Bytes cached;  // By a stream.
  Bytes overflow;
  uint64_t count = 0;  // A stream's allocations, or a tag's live blocks.
};

struct Counters {
  struct Process {
    int64_t rank = -1;
    ShortText<256> command;
    // For want of room.
    uint64_t pools_left_out = 0;
    uint64_t streams_left_out = 0;
    uint64_t tags_left_out = 0;
  };

  Process process;
  std::vector<PoolRow> pools;
  std::vector<GroupRow> streams;
  std::vector<GroupRow> tags;  // As of the latest time that they were wanted.
};

std::string Encode(const Counters& counters);
Result<Counters> Decode(std::string_view bytes);

// As nvidia-smi writes it.
std::string UuidText(const std::array<uint8_t, 16>& uuid);

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_FILES_COUNTERS_H_
