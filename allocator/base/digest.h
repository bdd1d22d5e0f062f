// A number for a text, on which separate processes agree.
#ifndef TARN_ALLOCATOR_BASE_DIGEST_H_
#define TARN_ALLOCATOR_BASE_DIGEST_H_

#include <cstdint>
#include <string_view>

namespace tarn {

// FNV-1a, which unlike std::hash is the same in every build.
inline uint64_t Digest(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char c : text) hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_DIGEST_H_
