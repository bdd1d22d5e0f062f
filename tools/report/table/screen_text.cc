#include "tools/report/table/screen_text.h"

#include <fmt/format.h>

#include <algorithm>

namespace tarn::report {
namespace {

constexpr std::string_view kCut = "...";

// The longest start of `text` that fits. fmt's precision counts columns.
std::string_view Fitting(std::string_view text, size_t width) {
  return text.substr(0, fmt::formatted_size("{:.{}}", text, width));
}

}  // namespace

size_t ScreenWidth(std::string_view text) {
  // fmt pads by columns, and no character has more columns than bytes.
  const size_t padding = fmt::formatted_size("{:<{}}", text, text.size()) - text.size();
  return text.size() - padding;
}

std::string CutEnd(std::string_view text, size_t width) {
  if (ScreenWidth(text) <= width) return std::string(text);
  return std::string(Fitting(text, width - kCut.size())).append(kCut);
}

std::string CutMiddle(std::string_view text, size_t width) {
  const size_t whole = ScreenWidth(text);
  if (whole <= width) return std::string(text);
  const std::string_view end = text.substr(Fitting(text, whole - (width - kCut.size()) / 3).size());
  return CutEnd(text, width - ScreenWidth(end)).append(end);
}

std::vector<std::string_view> Wrapped(std::string_view text, size_t width) {
  std::vector<std::string_view> lines;
  for (size_t fits = 0; (fits = Fitting(text, width).size()) < text.size();) {
    const size_t space = text.rfind(' ', fits);
    const bool at_space = space != std::string_view::npos && space > fits / 3;
    lines.push_back(text.substr(0, at_space ? space : fits));
    text.remove_prefix(at_space ? space + 1 : fits);
  }
  lines.push_back(text);
  return lines;
}

}  // namespace tarn::report
