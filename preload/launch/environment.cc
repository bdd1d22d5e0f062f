#include "preload/launch/environment.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>

#include "preload/launch/system_call.h"

namespace tarn::preload {
namespace {

constexpr const char* kPreloadSeparators = " :";

std::string_view Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Descendants can open this even if they were started with no descriptors.
std::string PathOfDescriptor(int descriptor) {
  return fmt::format("/proc/{}/fd/{}", getpid(), descriptor);
}

// LD_PRELOAD has no way to escape its separators, or the $ of its substitutions.
std::string NameForLoader(const std::filesystem::path& library) {
  if (library.native().find_first_of(" :$") == std::string::npos) return library;
  const int folder = Checked(open(library.parent_path().c_str(), O_PATH | O_CLOEXEC),
                             "cannot open the folder of libtarn_preload.so");
  return PathOfDescriptor(folder) / library.filename();
}

}  // namespace

void PreloadInChildren(const std::filesystem::path& library) {
  std::string list;
  for (std::string_view rest = Variable("LD_PRELOAD"); !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find_first_of(kPreloadSeparators));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    // That of an outer `tarn run` may be another copy.
    if (!entry.empty() && std::filesystem::path(entry).filename() != library.filename()) {
      list.append(entry).append(":");
    }
  }
  setenv("LD_PRELOAD", (list + NameForLoader(library)).c_str(), 1);
  // A program built with AddressSanitizer would refuse to start behind any preloaded library.
  const std::string asan = fmt::format("verify_asan_link_order=0:{}", Variable("ASAN_OPTIONS"));
  setenv("ASAN_OPTIONS", asan.c_str(), 1);
}

const Counters& ShareCountersWithChildren() {
  constexpr const char* kFailure = "cannot make shared memory";
  const int file = Checked(memfd_create(kCountersFileName, MFD_CLOEXEC), kFailure);
  Checked(ftruncate(file, sizeof(Counters)), kFailure);
  void* const memory = mmap(nullptr, sizeof(Counters), PROT_READ, MAP_SHARED, file, 0);
  Checked(memory == MAP_FAILED ? -1 : 0, kFailure);
  setenv(kCountersVariable, PathOfDescriptor(file).c_str(), 1);
  return *static_cast<const Counters*>(memory);
}

}  // namespace tarn::preload
