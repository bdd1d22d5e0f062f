// A profile, read back for a test.
#ifndef TARN_TESTS_PROFILE_RECORDED_H_
#define TARN_TESTS_PROFILE_RECORDED_H_

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "allocator/profile/format/cursor.h"

namespace tarn::profile {

inline std::string TemporaryProfile(const std::string& name) {
  return testing::TempDir() + name + std::to_string(getpid()) + ".tarn";
}

// Fails the test if a span or a block uses an id that has not been defined.
class Recorded {
 public:
  explicit Recorded(const std::string& path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path).rdbuf();
    bytes_ = bytes.str();
    EXPECT_TRUE(bytes_.starts_with("TARNPROF")) << path;
    Cursor cursor(std::string_view(bytes_).substr(std::min(bytes_.size(), sizeof(FileHeader))));
    while (const auto record = cursor.Next()) {
      records_.push_back(*record);
      if (record->type == RecordType::kString) texts_.emplace_back(record->body.substr(4));
      if (record->type == RecordType::kOp) ops_.push_back(Decode<OpRecord>(record->body));
      if (record->type == RecordType::kSpan) OpOf(Decode<SpanRecord>(record->body));
      if (record->type == RecordType::kAllocate) Text(Decode<AllocateRecord>(record->body).tag);
    }
  }
  Recorded(const Recorded&) = delete;
  Recorded& operator=(const Recorded&) = delete;

  template <typename Record>
  std::vector<Record> All() const {
    std::vector<Record> found;
    for (const RawRecord& record : records_) {
      if (record.type == Record::kType) found.push_back(Decode<Record>(record.body));
    }
    return found;
  }

  const std::string& Text(StringId id) const { return texts_.at(static_cast<size_t>(id)); }
  const OpRecord& OpOf(const SpanRecord& span) const {
    return ops_.at(static_cast<size_t>(span.op));
  }

  std::vector<SpanRecord> Spans(std::string_view kind, Source source = Source::kEvents) const {
    std::vector<SpanRecord> spans = All<SpanRecord>();
    std::erase_if(spans, [&](const SpanRecord& span) {
      return span.source != source || Text(OpOf(span).kind) != kind;
    });
    return spans;
  }

 private:
  std::string bytes_;
  std::vector<RawRecord> records_;
  std::vector<std::string> texts_ = {""};
  std::vector<OpRecord> ops_ = {{}};
};

}  // namespace tarn::profile

#endif  // TARN_TESTS_PROFILE_RECORDED_H_
