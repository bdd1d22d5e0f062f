// A profile on disk.
#ifndef TARN_ALLOCATOR_PROFILE_PROFILE_FILE_H_
#define TARN_ALLOCATOR_PROFILE_PROFILE_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "allocator/base/output/draft.h"
#include "allocator/base/status.h"
#include "allocator/profile/identity.h"

namespace tarn {

class ProfileFile {
 public:
  // Whatever has the name is untouched until Publish.
  static Result<std::unique_ptr<ProfileFile>> Create(std::string_view pattern,
                                                     const Identity& identity);

  ProfileFile(std::string_view pattern, const Identity& identity)
      : name_(identity.FileName(pattern)), pid_(identity.pid) {}

  ~ProfileFile();
  ProfileFile(const ProfileFile&) = delete;
  ProfileFile& operator=(const ProfileFile&) = delete;

  Status Write(std::string_view bytes) const { return Named(draft_.Write(bytes)); }

  // Gives the file its name, once it has a header. Writing may go on. If the name is taken by
  //  - an empty file, or a profile that starts with `opening` and so is this one's earlier state,
  //    that is replaced;
  //  - a profile that is being written, as by the parent process, this name gets the process id;
  //  - any other profile, that one's name gets a number;
  //  - anything else, this fails.
  Status Publish(std::string_view opening) { return Named(TakeName(opening)); }

 private:
  Status TakeName(std::string_view opening);
  Status Named(const Status& status) const;

  std::string name_;
  const uint32_t pid_;
  Draft draft_;
};

// For a failure of the profiler that no call can return. The program goes on.
void Warn(const Status& failure);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_PROFILE_FILE_H_
