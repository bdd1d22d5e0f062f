#include "allocator/profile/profile_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

namespace tarn {

Result<std::unique_ptr<ProfileFile>> ProfileFile::Create(std::string_view pattern,
                                                         const Identity& identity) {
  for (std::string path = identity.FileName(pattern);;
       path = WithInfix(path, std::to_string(identity.pid))) {
    auto file = std::make_unique<ProfileFile>(path);
    file->descriptor_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    if (!file->descriptor_) return file->Failure();
    // A device such as /dev/null serves any number of processes.
    if (std::filesystem::is_character_file(path)) return file;
    if (flock(file->descriptor_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) continue;
    // A pipe has no length.
    if (ftruncate(file->descriptor_.get(), 0) != 0 && errno != EINVAL) return file->Failure();
    return file;
  }
}

Status ProfileFile::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_.get(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      return Failure();
    }
  }
  return {};
}

Status ProfileFile::Failure() const {
  return {Code::kInvalidValue, fmt::format("cannot write the profile {}: {}", path_,
                                           std::generic_category().message(errno))};
}

void Warn(const Status& failure) {
  if (!failure.ok()) std::fputs(fmt::format("tarn: {}\n", failure.message()).c_str(), stderr);
}

}  // namespace tarn
