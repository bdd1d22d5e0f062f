// Splits the bytes of a profile into records.
#ifndef TARN_ALLOCATOR_PROFILE_FORMAT_CURSOR_H_
#define TARN_ALLOCATOR_PROFILE_FORMAT_CURSOR_H_

#include <algorithm>
#include <optional>
#include <string_view>

#include "allocator/profile/format/records.h"

namespace tarn::profile {

// Fields that `bytes` is too short for keep their defaults, and further bytes are ignored.
template <typename T>
T Decode(std::string_view bytes) {
  T value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof value), reinterpret_cast<char*>(&value));
  return value;
}

struct RawRecord {
  RecordType type{};
  std::string_view body;
};

// It checks only lengths: ids, enumerations and times are as the file has them.
class Cursor {
 public:
  // `records` is what follows the FileHeader.
  explicit Cursor(std::string_view records) : rest_(records) {}

  // Nothing once no whole record is left.
  std::optional<RawRecord> Next() {
    if (rest_.size() < sizeof(RecordHeader)) return std::nullopt;
    const auto header = Decode<RecordHeader>(rest_);
    if (header.size > std::min<size_t>(kMaxRecordSize, rest_.size() - sizeof header)) {
      return std::nullopt;
    }
    const RawRecord record{header.type, rest_.substr(sizeof header, header.size)};
    rest_.remove_prefix(sizeof header + header.size);
    return record;
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace tarn::profile

#endif  // TARN_ALLOCATOR_PROFILE_FORMAT_CURSOR_H_
