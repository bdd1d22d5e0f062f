#include "tools/trace/number_reader.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <system_error>

#include "allocator/base/text.h"

namespace tarn::trace {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kNone = std::string_view::npos;

Status Refuse(std::string cause) { return {Code::kInvalidValue, std::move(cause)}; }
Status NotWhole() { return Refuse("is not a whole number of zero or more"); }

bool AllOf(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == kNone;
}

bool HasHexPrefix(std::string_view text) {
  return text.starts_with("0x") || text.starts_with("0X");
}

std::optional<uint64_t> Plain(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

Result<uint64_t> Value(const Result<std::string>& digits, int base) {
  if (!digits.ok()) return digits.status().Copy();
  if (const auto value = Plain(*digits, base)) return *value;
  return Refuse("does not fit in 64 bits");
}

// Spaces of any width, apostrophes of any shape, and the usual punctuation.
bool IsGroupMark(std::string_view mark) {
  if (mark.size() == 1 && AllOf(mark, ",. '_")) return true;
  return mark.size() <= 3 && std::ranges::all_of(mark, [](char c) { return (c & 0x80) != 0; });
}

// Exact only if the mantissa spells out every digit.
Result<std::string> Scientific(std::string_view mantissa, std::string_view exponent) {
  if (exponent.starts_with('+')) exponent.remove_prefix(1);
  const std::optional<uint64_t> shift = Plain(exponent, 10);
  const size_t mark = std::min(mantissa.find_first_of(".,"), mantissa.size());
  const std::string_view whole = mantissa.substr(0, mark);
  const std::string_view fraction = mantissa.substr(std::min(mark + 1, mantissa.size()));
  if (!shift || whole.empty() || !AllOf(whole, kDigits) || !AllOf(fraction, kDigits)) {
    return NotWhole();
  }
  if (fraction.size() < *shift) {
    return Refuse(
        "has lost digits to scientific notation; use the original log, or format the column as "
        "a number before saving");
  }
  if (!AllOf(fraction.substr(*shift), "0")) return NotWhole();
  return std::string(whole).append(fraction.substr(0, *shift));
}

}  // namespace

Result<uint64_t> NumberReader::Count(std::string_view text) {
  if (const auto value = HasHexPrefix(text) ? Plain(text.substr(2), 16) : Plain(text, 10)) {
    return *value;
  }
  return Value(Digits(text), 10);
}

Result<uint64_t> NumberReader::Handle(std::string_view text) {
  if (const auto value = Plain(text.substr(HasHexPrefix(text) ? 2 : 0), 16)) return *value;
  if (Lowered(text) == "(nil)") return uint64_t{0};
  if (text.empty() || !AllOf(text, "0123456789.,+eE '")) {
    return Refuse("is not a 64-bit hexadecimal number");
  }
  // A spreadsheet took it for a decimal number, and formatted it.
  return Value(Digits(text), 16);
}

Result<std::string> NumberReader::Digits(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const size_t e = text.find_first_of("eE"); e != kNone) {
    return Scientific(text.substr(0, e), text.substr(e + 1));
  }
  const size_t last = text.find_last_of(".,");
  if (last == kNone) return Ungrouped(text);

  const std::string_view whole = text.substr(0, last);
  const std::string_view tail = text.substr(last + 1);
  if (!AllOf(tail, "0") || whole.find(text[last]) != kNone) return Ungrouped(text);
  const bool could_group = tail.size() == 3 && whole.size() <= 3 && !whole.starts_with('0');
  if (!could_group) return Ungrouped(whole);
  if (text[last] == ',' ? comma_groups_ : point_groups_) return Ungrouped(text);
  return Refuse(
      "is ambiguous, as the mark may group thousands or start decimals; save the column as plain "
      "digits");
}

Result<std::string> NumberReader::Ungrouped(std::string_view text) {
  size_t length = std::min(text.find_first_not_of(kDigits), text.size());
  if (length == 0) return NotWhole();
  std::string digits(text.substr(0, length));
  text.remove_prefix(length);
  if (text.empty()) return digits;

  const std::string_view mark = text.substr(0, text.find_first_of(kDigits));
  if (length > 3 || digits.front() == '0' || !IsGroupMark(mark)) return NotWhole();
  while (text.starts_with(mark)) {
    text.remove_prefix(mark.size());
    length = std::min(text.find_first_not_of(kDigits), text.size());
    // India groups by two, except at the end.
    if (length != 3 && (length != 2 || length == text.size())) return NotWhole();
    digits.append(text.substr(0, length));
    text.remove_prefix(length);
  }
  if (!text.empty()) return NotWhole();
  comma_groups_ |= mark == ",";
  point_groups_ |= mark == ".";
  return digits;
}

}  // namespace tarn::trace
