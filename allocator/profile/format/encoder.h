// Turns records into the bytes of a profile.
#ifndef TARN_ALLOCATOR_PROFILE_FORMAT_ENCODER_H_
#define TARN_ALLOCATOR_PROFILE_FORMAT_ENCODER_H_

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "allocator/profile/format/records.h"

namespace tarn::profile {

// The file is everything that Take returns, in order.
class Encoder {
 public:
  Encoder() { Append(FileHeader()); }

  template <typename Record>
  void Add(const Record& record) {
    Append(RecordHeader{Record::kType, sizeof record});
    Append(record);
  }

  // Gives `text` the next id, whether or not it has one. Text too long for a record is cut.
  StringId AddString(std::string_view text) {
    const StringId id{++strings_};
    text = text.substr(0, kMaxRecordSize - sizeof id);
    Append(RecordHeader{RecordType::kString, static_cast<uint32_t>(sizeof id + text.size())});
    Append(id);
    bytes_ += text;
    return id;
  }

  size_t size() const { return bytes_.size(); }
  std::string Take() { return std::exchange(bytes_, {}); }

 private:
  template <typename T>
  void Append(const T& value) {
    static_assert(std::has_unique_object_representations_v<T>, "a record has no padding");
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  std::string bytes_;
  uint32_t strings_ = 0;
};

}  // namespace tarn::profile

#endif  // TARN_ALLOCATOR_PROFILE_FORMAT_ENCODER_H_
