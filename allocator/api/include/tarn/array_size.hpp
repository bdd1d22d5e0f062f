// The size of an array, checked. Not part of the API.
#ifndef TARN_ARRAY_SIZE_HPP_
#define TARN_ARRAY_SIZE_HPP_

#include <cstddef>
#include <cstdint>
#include <string>

#include "tarn/error.hpp"

namespace tarn {
inline namespace v1 {
namespace detail {

template <typename T>
std::size_t array_size(std::size_t count) {
  static_assert(alignof(T) <= 256, "Tarn aligns blocks to 256 bytes");
  if (count > SIZE_MAX / sizeof(T)) {
    throw OutOfMemory("the size of " + std::to_string(count) + " elements of " +
                      std::to_string(sizeof(T)) + " bytes overflows size_t");
  }
  return count * sizeof(T);
}

}  // namespace detail
}  // namespace v1
}  // namespace tarn

#endif  // TARN_ARRAY_SIZE_HPP_
