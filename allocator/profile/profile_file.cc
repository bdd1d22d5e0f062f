#include "allocator/profile/profile_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "allocator/profile/format/records.h"

namespace tarn {
namespace {

// A writer holds its file's lock until it ends, and only a file's lock lets a process rename or
// replace it. False if another has it; where there are no locks, nobody does.
bool TryLock(int descriptor) {
  return flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool StillHasName(const Descriptor& file, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// The number comes last, so that run.rank*.tarn still matches only the latest run.
Status MoveAside(const std::string& path) {
  for (uint64_t number = 1;; ++number) {
    const std::string aside = fmt::format("{}.{}", path, number);
    if (std::error_code error; exists(std::filesystem::symlink_status(aside, error))) continue;
    if (std::rename(path.c_str(), aside.c_str()) != 0) return SystemFailure();
    std::fputs(fmt::format("tarn: the earlier profile is now {}\n", aside).c_str(), stderr);
    return {};
  }
}

}  // namespace

Result<std::unique_ptr<ProfileFile>> ProfileFile::Create(std::string_view pattern,
                                                         const Identity& identity) {
  auto file = std::make_unique<ProfileFile>(pattern, identity);
  TARN_RETURN_IF_ERROR(file->Named(file->draft_.Open(file->name_)));
  // A device such as /dev/null serves any number of processes. A pipe serves one.
  if (std::error_code error; std::filesystem::is_character_file(file->name_, error) ||
                             TryLock(file->draft_.descriptor())) {
    return file;
  }
  return Create(WithInfix(std::string(pattern), "%p"), identity);
}

// A forked child shares the lock, and would keep the file looking as if it were being written.
ProfileFile::~ProfileFile() {
  if (pid_ == static_cast<uint32_t>(getpid())) flock(draft_.descriptor(), LOCK_UN);
}

Status ProfileFile::TakeName(std::string_view opening) {
  if (draft_.in_place()) return {};
  for (std::string path = draft_.target();;) {
    // If the name is free, this takes it with an empty file.
    const Descriptor old(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE));
    if (!old) return SystemFailure();
    if (!TryLock(old.get())) {
      name_ = path = WithInfix(path, std::to_string(pid_));
      continue;
    }
    if (!StillHasName(old, path)) continue;

    std::string start(opening.size(), '\0');
    const ssize_t size = pread(old.get(), start.data(), start.size(), 0);
    if (size < 0) return SystemFailure();
    start.resize(size);
    if (start.empty() || start == opening) return draft_.CommitAs(path);
    if (!start.starts_with(std::string_view(profile::kMagic.data(), profile::kMagic.size()))) {
      return {Code::kInvalidValue, "the file is not a profile, so it is left as it is"};
    }
    TARN_RETURN_IF_ERROR(MoveAside(path));
  }
}

Status ProfileFile::Named(const Status& status) const {
  if (status.ok()) return {};
  return {status.code(), fmt::format("cannot write the profile {}: {}", name_, status.message())};
}

void Warn(const Status& failure) {
  if (!failure.ok()) std::fputs(fmt::format("tarn: {}\n", failure.message()).c_str(), stderr);
}

}  // namespace tarn
