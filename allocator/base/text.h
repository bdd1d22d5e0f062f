// Normalises the words of an option.
#ifndef TARN_ALLOCATOR_BASE_TEXT_H_
#define TARN_ALLOCATOR_BASE_TEXT_H_

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace tarn {

inline std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

inline std::string Lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_TEXT_H_
