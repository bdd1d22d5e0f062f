// A hash that is the same in every process and build.
#ifndef TARN_ALLOCATOR_LIVE_FILES_CHECKSUM_H_
#define TARN_ALLOCATOR_LIVE_FILES_CHECKSUM_H_

#include <cstdint>
#include <string_view>

namespace tarn::live {

// FNV-1a. It finds damage, not forgery.
inline uint64_t Checksum(std::string_view bytes) {
  uint64_t sum = 0xCBF29CE484222325U;
  for (const char byte : bytes) sum = (sum ^ static_cast<uint8_t>(byte)) * 0x100000001B3U;
  return sum;
}

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_FILES_CHECKSUM_H_
