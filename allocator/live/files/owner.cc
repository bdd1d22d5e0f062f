#include "allocator/live/files/owner.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "allocator/base/descriptor.h"
#include "allocator/base/digest.h"

namespace tarn::live {
namespace {

// The folder may hold other files, such as logs that are named for a date and an hour.
constexpr std::string_view kPrefix = "tarn-live-";

// Empty if it cannot be read.
std::string ReadProcFile(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> text{};
  const ssize_t size = file ? read(file.get(), text.data(), text.size()) : 0;
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

struct Task {
  char state = 0;
  uint64_t start = 0;
};

std::optional<Task> FindTask(const Owner& owner) {
  const std::string line =
      ReadProcFile(fmt::format("/proc/{}/task/{}/stat", owner.process, owner.thread));
  // The second field is a name in brackets, which may hold anything. The state is the third.
  size_t space = line.rfind(") ");
  if (space == std::string::npos) return std::nullopt;
  Task task{.state = line[++space + 1]};
  constexpr int kStartField = 22;
  for (int field = 3; field < kStartField; ++field) {
    space = line.find(' ', space + 1);
    if (space == std::string::npos) return std::nullopt;
  }
  std::from_chars(line.data() + space + 1, line.data() + line.size(), task.start);
  return task;
}

}  // namespace

Owner Owner::ThisThread() {
  Owner owner{.process = static_cast<uint64_t>(getpid()),
              .thread = static_cast<uint64_t>(syscall(SYS_gettid))};
  struct stat space{};
  const std::optional<Task> task = FindTask(owner);
  if (task && stat("/proc/self/ns/pid", &space) == 0) {
    const std::string boot = ReadProcFile("/proc/sys/kernel/random/boot_id");
    owner.space = Digest(fmt::format("{}{}", boot, space.st_ino));
    owner.start = task->start;
  }
  return owner;
}

std::optional<Owner> Owner::FromName(std::string_view name) {
  Owner owner;
  if (!name.starts_with(kPrefix)) return std::nullopt;
  const char* next = name.begin() + kPrefix.size();
  for (uint64_t* const number : {&owner.space, &owner.process, &owner.thread, &owner.start}) {
    next = std::from_chars(next, name.end(), *number).ptr;
    if (next != name.end()) ++next;
  }
  return owner.Name() == name ? std::optional(owner) : std::nullopt;
}

std::string Owner::Name() const {
  return fmt::format("{}{}-{}-{}-{}", kPrefix, space, process, thread, start);
}

Owner::State Owner::Look() const {
  const std::optional<Task> task = FindTask(*this);
  if (!task || task->start != start || task->state == 'Z' || task->state == 'X') {
    return State::kGone;
  }
  return task->state == 'T' || task->state == 't' ? State::kStopped : State::kRunning;
}

}  // namespace tarn::live
