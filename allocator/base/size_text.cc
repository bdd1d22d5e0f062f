#include "allocator/base/size_text.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "allocator/base/text.h"

namespace tarn {
namespace {

// The bytes in one `unit`, or 0 if there is no such unit.
double UnitSize(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit.front());
  if (power == std::string_view::npos) return 0;
  unit.remove_prefix(1);
  if (unit == "b") return std::pow(1000.0, power + 1);
  return unit.empty() || unit == "i" || unit == "ib" ? std::pow(1024.0, power + 1) : 0;
}

}  // namespace

Result<Bytes> ParseSize(std::string_view text) {
  text = Trimmed(text);
  const char* const end = text.end();
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), end, number, std::chars_format::fixed);
  const double unit = UnitSize(Lowered(Trimmed({rest, end})));
  const double size = number * unit;
  if (error != std::errc() || unit == 0 || !(size >= 0 && size < 0x1p63) ||
      (unit == 1 && size != std::floor(size))) {
    return Status(Code::kInvalidValue,
                  fmt::format("'{}' is not a size such as 4096, 512MiB or 1.5GiB", text));
  }
  return Bytes(static_cast<uint64_t>(size));
}

std::string FormatSize(Bytes size) {
  if (size < KiB(1)) return fmt::format("{} B", size.count());
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int power = (static_cast<int>(std::bit_width(size.count())) - 1) / 10;
  return fmt::format("{:.2f} {}", std::ldexp(static_cast<double>(size.count()), -10 * power),
                     kUnits.at(power - 1));
}

}  // namespace tarn
