#include "allocator/live/files/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <memory>

#include "allocator/base/output/draft.h"

namespace tarn::live {
namespace {

// Several times as long as an owner takes to renew a file.
constexpr time_t kFreshSeconds = 5;

Status MissingOrFailure() {
  return errno == ENOENT ? Status(Code::kNotInitialized, "it does not exist") : SystemFailure();
}

}  // namespace

std::string Folder::UsualPath() {
  const char* const chosen = secure_getenv("TARN_LIVE_DIR");
  if (chosen == nullptr || *chosen == '\0') return fmt::format("/dev/shm/tarn-{}", geteuid());
  std::error_code ignored;
  return std::filesystem::absolute(chosen, ignored);
}

Result<Folder> Folder::Open(const std::string& path, IfMissing missing) {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  int number = open(path.c_str(), kFlags);
  if (number < 0 && errno == ENOENT && missing == IfMissing::kMake &&
      (mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST)) {
    number = open(path.c_str(), kFlags);
  }
  if (number < 0) return MissingOrFailure();
  Folder folder;
  folder.folder_ = Descriptor(number);
  struct stat facts{};
  if (fstat(number, &facts) != 0) return SystemFailure();
  if (facts.st_uid != geteuid() || (facts.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return Status(Code::kNotPermitted, "another user owns it, or can write to it");
  }
  return folder;
}

std::string Folder::NameOf(const Owner& owner, std::string_view kind) {
  return fmt::format("{}.{}", owner.Name(), kind);
}

std::vector<Folder::Entry> Folder::Sweep() const {
  std::vector<Entry> entries;
  const int number = openat(folder_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(number), closedir);
  if (listing == nullptr) {
    const Descriptor unused(number);
    return entries;
  }
  const uint64_t space = Owner::ThisThread().space;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing.
  while (const dirent* const found = readdir(listing.get())) {
    const std::string name = found->d_name;
    const size_t dot = name.find('.');
    const std::optional<Owner> owner = Owner::FromName(std::string_view(name).substr(0, dot));
    if (!owner || dot == std::string::npos) continue;
    const bool can_look = space != 0 && owner->space == space;
    const Owner::State state = can_look        ? owner->Look()
                               : IsFresh(name) ? Owner::State::kRunning
                                               : Owner::State::kGone;
    if (state == Owner::State::kGone) {
      Remove(name);
    } else {
      entries.push_back({name, *owner, name.substr(dot + 1), state == Owner::State::kStopped,
                         owner->space != space});
    }
  }
  std::ranges::sort(entries, {}, &Entry::name);
  // A file that was replaced during the listing may be in it twice.
  entries.erase(std::ranges::unique(entries, {}, &Entry::name).begin(), entries.end());
  return entries;
}

Status Folder::Replace(const std::string& name, std::string_view bytes) const {
  const std::string draft = name + ".new";
  const Descriptor file = OpenFile(draft, O_WRONLY | O_CREAT | O_TRUNC);
  errno = file ? ENOSPC : errno;  // A short write sets none.
  if (file && write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
      Rename(draft, name)) {
    return {};
  }
  Status failure = SystemFailure();
  Remove(draft);
  Remove(name);
  return failure;
}

Result<std::string> Folder::Read(const std::string& name, size_t most) const {
  const Descriptor file = OpenFile(name, O_RDONLY);
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0) return MissingOrFailure();
  if (!S_ISREG(facts.st_mode)) return Status(Code::kInvalidValue, "it is not a plain file");
  if (static_cast<size_t>(facts.st_size) > most) {
    return Status(Code::kInvalidValue, "it is too large");
  }
  std::string bytes(facts.st_size, '\0');
  const ssize_t size = read(file.get(), bytes.data(), bytes.size());
  if (size < 0) return SystemFailure();
  bytes.resize(size);
  return bytes;
}

bool Folder::Has(const std::string& name) const {
  struct stat facts{};
  return fstatat(folder_.get(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) == 0;
}

bool Folder::Create(const std::string& name) const {
  return static_cast<bool>(OpenFile(name, O_WRONLY | O_CREAT));
}

bool Folder::Renew(const std::string& name) const {
  return utimensat(folder_.get(), name.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) == 0;
}

bool Folder::Rename(const std::string& from, const std::string& to) const {
  return renameat(folder_.get(), from.c_str(), folder_.get(), to.c_str()) == 0;
}

bool Folder::Remove(const std::string& name) const {
  return unlinkat(folder_.get(), name.c_str(), 0) == 0;
}

// Opening a pipe would otherwise wait for its other end.
Descriptor Folder::OpenFile(const std::string& name, int flags) const {
  return Descriptor(openat(folder_.get(), name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                           S_IRUSR | S_IWUSR));
}

bool Folder::IsFresh(const std::string& name) const {
  struct stat facts{};
  return fstatat(folder_.get(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
         std::abs(std::time(nullptr) - facts.st_mtime) <= kFreshSeconds;
}

}  // namespace tarn::live
