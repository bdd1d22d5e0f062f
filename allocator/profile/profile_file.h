// A profile on disk.
#ifndef TARN_ALLOCATOR_PROFILE_PROFILE_FILE_H_
#define TARN_ALLOCATOR_PROFILE_PROFILE_FILE_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "allocator/base/descriptor.h"
#include "allocator/base/status.h"
#include "allocator/profile/identity.h"

namespace tarn {

// It has no buffer, which a forked child could flush.
class ProfileFile {
 public:
  // Empties the file. If a running process is writing it, as the parent of this one may be, the
  // name gets this process's id.
  static Result<std::unique_ptr<ProfileFile>> Create(std::string_view pattern,
                                                     const Identity& identity);

  explicit ProfileFile(std::string path) : path_(std::move(path)) {}

  Status Write(std::string_view bytes);

 private:
  Status Failure() const;

  const std::string path_;
  Descriptor descriptor_;
};

// For a failure of the profiler that no call can return. The program goes on.
void Warn(const Status& failure);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_PROFILE_FILE_H_
