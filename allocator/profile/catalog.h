// Gives each text, call stack and descriptor one small id.
#ifndef TARN_ALLOCATOR_PROFILE_CATALOG_H_
#define TARN_ALLOCATOR_PROFILE_CATALOG_H_

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/profile/format/encoder.h"
#include "allocator/profile/span.h"
#include "allocator/profile/tensor.h"

namespace tarn {

// Where a block was allocated.
struct Site {
  profile::StringId tag{};
  profile::FrameId stack{};
};

// Where a native frame's code is. FrameRecord describes the fields.
struct CodePlace {
  std::string object;
  uint64_t address = 0;
  int64_t modified = 0;
};

inline constexpr int kSiteBits = 24;

// Nothing is ever forgotten, so a block of any age can be explained. Once it is full, all new texts
// share one id. The ids are those of the profile file, whose header and definitions this also
// keeps. Thread-safe.
class Catalog {
 public:
  profile::StringId Intern(std::string_view text);
  profile::FrameId Intern(profile::FrameId caller, std::string_view frame,
                          const CodePlace& place = {});
  // Once kSiteBits are used up, new sites get zero.
  SiteId Intern(Site site);
  // One with no tag. `frames` are innermost first.
  SiteId Intern(std::span<const char* const> frames);
  // The whole record, with its id.
  profile::OpRecord Intern(const OpDescriptor& op);

  // The text lives as long as the catalog.
  std::string_view Text(profile::StringId id);
  std::vector<std::string_view> Frames(profile::FrameId stack);  // Innermost first.
  Site SiteOf(SiteId id);

  template <typename Record>
  void Define(const Record& record) {
    const Guard guard(mutex_);
    encoder_.Add(record);
  }
  // The start of the file, from byte `offset` on.
  std::string Definitions(size_t offset);

 private:
  profile::StringId Find(std::string_view text) TARN_REQUIRES(mutex_);

  Mutex mutex_;
  profile::Encoder encoder_ TARN_GUARDED_BY(mutex_);
  std::deque<std::string> texts_ TARN_GUARDED_BY(mutex_) = {""};
  std::vector<profile::FrameRecord> frames_ TARN_GUARDED_BY(mutex_) = {{}};
  std::vector<Site> sites_ TARN_GUARDED_BY(mutex_) = {{}};
  std::unordered_map<std::string_view, profile::StringId> text_ids_ TARN_GUARDED_BY(mutex_);
  std::unordered_map<uint64_t, profile::FrameId> frame_ids_ TARN_GUARDED_BY(mutex_);
  std::unordered_map<uint64_t, SiteId> site_ids_ TARN_GUARDED_BY(mutex_) = {{0, SiteId()}};
  std::unordered_map<std::string, profile::OpId> op_ids_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CATALOG_H_
