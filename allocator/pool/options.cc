#include "allocator/pool/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <string>

#include "allocator/base/size_text.h"
#include "allocator/base/text.h"

namespace tarn {
namespace {

// A percentage is this bit, which no size has, and a number of billionths.
constexpr uint64_t kPercentageBit = uint64_t{1} << 63;
constexpr uint64_t kBillion = 1'000'000'000;
// The host may well have more memory than a device.
constexpr int kMostOverflowPercent = 10'000;

// `names` are in the order of the enumeration's values.
template <typename Enum>
Status SetChoice(std::string_view text, std::initializer_list<std::string_view> names, Enum& out) {
  const auto* const found = std::ranges::find(names, Lowered(text));
  if (found == names.end()) {
    return {Code::kInvalidValue, fmt::format("'{}' is not one of {}", text,
                                             fmt::join(names.begin(), names.end(), ", "))};
  }
  out = static_cast<Enum>(found - names.begin());
  return {};
}

Status SetSize(std::string_view text, Bytes& out) {
  TARN_TRY(size, ParseSize(text));
  out = *size;
  return {};
}

Status SetDeviceSize(std::string_view text, Bytes& out, int most_percent = 100) {
  TARN_TRY(size, ParseDeviceSize(text, most_percent));
  out = *size;
  return {};
}

enum class Memory : uint8_t { kDevice, kHost };

Status SetLimit(std::string_view text, Memory memory, Bytes& out) {
  if (Lowered(text) != "none") {
    return memory == Memory::kDevice ? SetDeviceSize(text, out) : SetSize(text, out);
  }
  out = Bytes::Max();
  return {};
}

Status SetDuration(std::string_view text, std::chrono::nanoseconds& out) {
  if (Lowered(text) == "none") {
    out = std::chrono::nanoseconds::max();
    return {};
  }
  double number = 0;
  const auto [rest, error] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  const std::string unit = Lowered(Trimmed({rest, text.end()}));
  const double nanoseconds = number * (unit == "ms" ? 1e6 : 1e9);
  if (error != std::errc() || (unit != "s" && unit != "ms") ||
      !(nanoseconds >= 0 && nanoseconds < 1e18)) {
    return {Code::kInvalidValue, fmt::format("'{}' is not a time such as 30s or 500ms", text)};
  }
  out = std::chrono::nanoseconds(static_cast<int64_t>(nanoseconds));
  return {};
}

Status SetFile(std::string_view text, std::string& out) {
  out = text;
  return {};
}

Status SetHistory(std::string_view text, Bytes& out) {
  TARN_RETURN_IF_ERROR(SetSize(text, out));
  if (!out || (out >= kLeastHistory && out <= kMostHistory)) return {};
  return {Code::kInvalidValue, fmt::format("'{}' is not 0, or from {} to {}", text,
                                           FormatSize(kLeastHistory), FormatSize(kMostHistory))};
}

Status SetDepth(std::string_view text, uint32_t& out) {
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), out);
  if (error == std::errc() && rest == text.end() && out <= kMostFrames) return {};
  return {Code::kInvalidValue,
          fmt::format("'{}' is not a number of frames from 0 to {}", text, kMostFrames)};
}

struct Key {
  std::string_view name;
  Status (*set)(std::string_view value, Options& options);
};

constexpr auto kKeys = std::to_array<Key>({
    {"limit", [](auto v, auto& o) { return SetLimit(v, Memory::kDevice, o.limit); }},
    {"host_limit", [](auto v, auto& o) { return SetLimit(v, Memory::kHost, o.host_limit); }},
    {"headroom", [](auto v, auto& o) { return SetDeviceSize(v, o.headroom); }},
    {"overflow",
     [](auto v, auto& o) { return SetDeviceSize(v, o.overflow, kMostOverflowPercent); }},
    {"place",
     [](auto v, auto& o) { return SetChoice(v, {"device", "host", "overflow"}, o.place); }},
    {"backing",
     [](auto v, auto& o) {
       return SetChoice(v, {"auto", "mapped", "plain", "separate", "whole"}, o.backing);
     }},
    {"graphs", [](auto v, auto& o) { return SetChoice(v, {"private", "shared"}, o.graphs); }},
    {"debug", [](auto v, auto& o) { return SetChoice(v, {"0", "1"}, o.debug); }},
    {"zero", [](auto v, auto& o) { return SetChoice(v, {"request", "always", "free"}, o.zero); }},
    {"free", [](auto v, auto& o) { return SetChoice(v, {"wait", "defer"}, o.free); }},
    {"moves", [](auto v, auto& o) { return SetChoice(v, {"on", "off"}, o.moves); }},
    {"peak", [](auto v, auto& o) { return SetChoice(v, {"sampled", "exact"}, o.peak); }},
    {"timeout", [](auto v, auto& o) { return SetDuration(v, o.timeout); }},
    {"idle", [](auto v, auto& o) { return SetDuration(v, o.live.idle); }},
    {"share", [](auto v, auto& o) { return SetChoice(v, {"off", "on"}, o.live.share); }},
    {"publish", [](auto v, auto& o) { return SetChoice(v, {"on", "off"}, o.live.publish); }},
    {"timing",
     [](auto v, auto& o) {
       return SetChoice(v, {"off", "ops", "phases", "communication"}, o.profile.timing.emplace());
     }},
    {"profile", [](auto v, auto& o) { return SetFile(v, o.profile.file); }},
    {"history", [](auto v, auto& o) { return SetHistory(v, o.profile.history); }},
    {"stacks", [](auto v, auto& o) { return SetDepth(v, o.profile.stack_depth); }},
    {"kernels", [](auto v, auto& o) { return SetChoice(v, {"off", "on"}, o.profile.kernels); }},
    {"nvtx", [](auto v, auto& o) { return SetChoice(v, {"off", "on"}, o.profile.nvtx); }},
});

Status Apply(std::string_view setting, Options& options) {
  const size_t equals = setting.find('=');
  const std::string_view name = Trimmed(setting.substr(0, equals));
  const auto* const key = std::ranges::find(kKeys, Lowered(name), &Key::name);
  if (key == kKeys.end()) {
    std::array<std::string_view, kKeys.size()> names;
    std::ranges::transform(kKeys, names.begin(), &Key::name);
    return {Code::kInvalidValue,
            fmt::format("unknown option '{}'; the options are {}", name, fmt::join(names, ", "))};
  }
  if (equals == std::string_view::npos) {
    return {Code::kInvalidValue, fmt::format("option '{0}' needs a value: {0}=VALUE", name)};
  }
  const Status status = key->set(Trimmed(setting.substr(equals + 1)), options);
  if (status.ok()) return {};
  return {status.code(), fmt::format("option '{}': {}", name, status.message())};
}

}  // namespace

Result<Bytes> ParseDeviceSize(std::string_view text, int most_percent) {
  text = Trimmed(text);
  if (!text.ends_with('%')) return ParseSize(text);
  double percent = 0;
  const auto [rest, error] =
      std::from_chars(text.begin(), text.end(), percent, std::chars_format::fixed);
  if (error != std::errc() || Trimmed({rest, text.end()}) != "%" ||
      !(percent >= 0 && percent <= most_percent)) {
    return Status(Code::kInvalidValue,
                  fmt::format("'{}' is not a percentage from 0% to {}%", text, most_percent));
  }
  const auto billionths = static_cast<uint64_t>(std::round(percent / 100 * kBillion));
  return billionths != 0 ? Bytes(kPercentageBit | billionths) : Bytes();
}

Bytes SizeOn(Bytes size, Bytes capacity) {
  const uint64_t billionths = size.count() ^ kPercentageBit;
  if (billionths > kMostOverflowPercent / 100 * kBillion) return size;
  return Bytes(static_cast<uint64_t>(__uint128_t{capacity.count()} * billionths / kBillion));
}

Options OptionsOn(Options options, Bytes capacity) {
  for (Bytes* const size : {&options.limit, &options.headroom, &options.overflow}) {
    *size = SizeOn(*size, capacity);
  }
  return options;
}

Result<Options> ParseOptions(std::string_view text, Options base) {
  while (!text.empty()) {
    const size_t length = std::min(text.find_first_of(",;"), text.size());
    const std::string_view setting = Trimmed(text.substr(0, length));
    if (!setting.empty()) TARN_RETURN_IF_ERROR(Apply(setting, base));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return base;
}

}  // namespace tarn
