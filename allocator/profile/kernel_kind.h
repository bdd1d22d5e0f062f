// Groups the instances of a kernel template.
#ifndef TARN_ALLOCATOR_PROFILE_KERNEL_KIND_H_
#define TARN_ALLOCATOR_PROFILE_KERNEL_KIND_H_

#include <string_view>

namespace tarn {

// "void a::(anonymous namespace)::scale<float, 4>(float*)" gives "scale".
inline std::string_view KernelKind(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  size_t end = name.find_first_of("<(");
  while (end != std::string_view::npos && name.substr(end).starts_with(kAnonymous)) {
    end = name.find_first_of("<(", end + 1);
  }
  name = name.substr(0, end);
  return name.substr(name.find_last_of(": ") + 1);
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_KERNEL_KIND_H_
