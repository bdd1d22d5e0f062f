// Groups the instances of a kernel template.
#ifndef TARN_ALLOCATOR_PROFILE_KERNEL_KIND_H_
#define TARN_ALLOCATOR_PROFILE_KERNEL_KIND_H_

#include <string_view>

namespace tarn {

// "void a::(anonymous namespace)::scale<float, 4>(float*)" gives "scale".
inline std::string_view KernelKind(std::string_view name) {
  std::string_view kind;
  size_t word = 0;
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    const bool opens = c == '<' || c == '(';
    if (depth == 0 && opens && i > word) kind = name.substr(word, i - word);
    depth += opens ? 1 : c == '>' || c == ')' ? -1 : 0;
    if (std::string_view("<>(): ").find(c) != std::string_view::npos) word = i + 1;
  }
  return kind.empty() ? name : kind;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_KERNEL_KIND_H_
