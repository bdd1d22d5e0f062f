#include "preload/counters/counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace tarn::preload {
namespace {

Counters* MapShared() {
  const char* const path = std::getenv(kCountersVariable);
  if (path == nullptr) return nullptr;
  // Once `tarn run` has ended, its process id and so the path may be another's.
  std::array<char, 64> target{};
  if (readlink(path, target.data(), target.size() - 1) < 0 ||
      std::string_view(target.data()).find(kCountersFileName) == std::string_view::npos) {
    return nullptr;
  }
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  void* const memory =
      lseek(file, 0, SEEK_END) == sizeof(Counters)
          ? mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
          : MAP_FAILED;
  close(file);
  return memory != MAP_FAILED ? static_cast<Counters*>(memory) : nullptr;
}

}  // namespace

void Counters::NoteFailure(std::string_view explanation) {
  if (writing_failure.exchange(true)) return;
  last_failure[explanation.copy(last_failure.data(), last_failure.size() - 1)] = '\0';
  writing_failure.store(false);
}

Counters& TheCounters() {
  static constinit Counters unread{};
  static Counters* const shared = MapShared();
  return shared != nullptr ? *shared : unread;
}

}  // namespace tarn::preload
