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
enum class PublishPolicy : uint8_t { kOn, kOff };
enum class SharePolicy : uint8_t { kOff, kOn };

// What Tarn's own threads do while the program runs. docs/live.md describes each.
struct LiveOptions {
  bool has_idle() const { return idle != std::chrono::nanoseconds::max(); }
  // Whether pages go back with no call from the program.
  bool trims() const { return has_idle() || share == SharePolicy::kOn; }

  PublishPolicy publish = PublishPolicy::kOn;
  SharePolicy share = SharePolicy::kOff;
  std::chrono::nanoseconds idle = std::chrono::nanoseconds::max();

  bool operator==(const LiveOptions&) const = default;
};

// docs/options.md describes each.
struct Options {
  // `limit`, `headroom` and `overflow` may be percentages, as from ParseDeviceSize, except in a
  // pool's own options.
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
  LiveOptions live;        // The same.

  // No text sets this; tests do. A stream with this many live blocks shelves small freed ones,
  // since its records outgrow the CPU's cache. With fewer, that saved no time on the bundled
  // traces, and unsettled their layouts enough to move pages in warm passes.
  size_t crowd = 4096;
};

// As ParseSize, but it also reads "50%", up to `most_percent`. No device is known yet, so that
// gives a value above every size, which stands for the percentage until SizeOn resolves it.
Result<Bytes> ParseDeviceSize(std::string_view text, int most_percent = 100);
Bytes SizeOn(Bytes size, Bytes capacity);
// `options` for a device of `capacity`.
Options OptionsOn(Options options, Bytes capacity);

// `base` with the settings in `text` applied. The failure names the key or value at fault.
Result<Options> ParseOptions(std::string_view text, Options base = {});

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_OPTIONS_H_
