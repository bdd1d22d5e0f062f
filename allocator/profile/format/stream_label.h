// What every message, table and timeline calls a stream.
#ifndef TARN_ALLOCATOR_PROFILE_FORMAT_STREAM_LABEL_H_
#define TARN_ALLOCATOR_PROFILE_FORMAT_STREAM_LABEL_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "allocator/profile/format/records.h"

namespace tarn::profile {

// `name` is the one that the program gave it, if any.
inline std::string StreamLabel(uint64_t id, std::string_view name) {
  if (!name.empty()) return std::string(name);
  if (id == kNoStreamId) return "no stream";
  if (id == kGraphsStreamId) return "a capturing stream";
  return "stream " + std::to_string(id);
}

}  // namespace tarn::profile

#endif  // TARN_ALLOCATOR_PROFILE_FORMAT_STREAM_LABEL_H_
