// Fits printable text to the columns of a terminal.
#ifndef TARN_TOOLS_REPORT_TABLE_SCREEN_TEXT_H_
#define TARN_TOOLS_REPORT_TABLE_SCREEN_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::report {

// East Asian characters and emoji take two columns.
size_t ScreenWidth(std::string_view text);

// Text that is too wide loses its end, or its middle, to "...". They need a width of at least 3.
std::string CutEnd(std::string_view text, size_t width);
std::string CutMiddle(std::string_view text, size_t width);

// At least one line. It breaks at spaces where it can, and needs a width of at least 2.
std::vector<std::string_view> Wrapped(std::string_view text, size_t width);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_TABLE_SCREEN_TEXT_H_
