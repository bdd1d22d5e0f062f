// Turns records into the bytes of a profile.
#ifndef TARN_ALLOCATOR_PROFILE_FORMAT_ENCODER_H_
#define TARN_ALLOCATOR_PROFILE_FORMAT_ENCODER_H_

#include <string>
#include <string_view>
#include <type_traits>

#include "allocator/profile/format/records.h"

namespace tarn::profile {

template <typename T>
void AppendBytes(std::string& bytes, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "a record has no padding");
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename Record>
void AppendRecord(std::string& bytes, const Record& record) {
  AppendBytes(bytes, RecordHeader{Record::kType, sizeof record});
  AppendBytes(bytes, record);
}

// Its bytes are a whole file: the header, and then what has been added.
class Encoder {
 public:
  Encoder() { AppendBytes(bytes_, FileHeader()); }

  template <typename Record>
  void Add(const Record& record) {
    AppendRecord(bytes_, record);
  }

  // Gives `text` the next id, whether or not it has one. Text too long for a record is cut.
  StringId AddString(std::string_view text) {
    const StringId id{++strings_};
    text = text.substr(0, kMaxRecordSize - sizeof id);
    AppendBytes(bytes_,
                RecordHeader{RecordType::kString, static_cast<uint32_t>(sizeof id + text.size())});
    AppendBytes(bytes_, id);
    bytes_ += text;
    return id;
  }

  std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
  uint32_t strings_ = 0;
};

}  // namespace tarn::profile

#endif  // TARN_ALLOCATOR_PROFILE_FORMAT_ENCODER_H_
