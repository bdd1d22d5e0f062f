// The options of a pool, and their text form: "limit=20GiB,zero=always".
#ifndef TARN_ALLOCATOR_POOL_OPTIONS_H_
#define TARN_ALLOCATOR_POOL_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "allocator/base/status.h"
#include "allocator/base/units.h"
#include "allocator/pages/backing.h"
#include "allocator/profile/options.h"

namespace tarn {

enum class ZeroPolicy : uint8_t { kOnRequest, kAlways, kAtFree };
enum class FreePolicy : uint8_t { kWait, kDefer };
enum class PeakPolicy : uint8_t { kSampled, kExact };
enum class GraphPolicy : uint8_t { kPrivate, kShared };
enum class DebugMode : uint8_t { kOff, kOn };

// docs/options.md describes each.
struct Options {
  Bytes limit = Bytes::Max();
  Bytes host_limit = Bytes::Max();
  Bytes headroom;
  Bytes overflow;
  Place place = Place::kDevice;
  Backing backing = Backing::kAuto;
  GraphPolicy graphs = GraphPolicy::kPrivate;
  DebugMode debug = DebugMode::kOff;
  ZeroPolicy zero = ZeroPolicy::kOnRequest;
  FreePolicy free = FreePolicy::kWait;
  MovePolicy moves = MovePolicy::kOn;
  PeakPolicy peak = PeakPolicy::kSampled;
  std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max();
  ProfileOptions profile;  // The process's, not a pool's.

  // No text sets this; tests do. A stream with this many live blocks shelves small freed ones,
  // since its records outgrow the CPU's cache. With fewer, that saved no time on the bundled
  // traces, and unsettled their layouts enough to move pages in warm passes.
  size_t crowd = 4096;
};

// `base` with the settings in `text` applied. The failure names the key or value at fault.
Result<Options> ParseOptions(std::string_view text, Options base = {});

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_OPTIONS_H_
