#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "allocator/base/descriptor.h"
#include "tools/report/read/profile.h"
#include "tools/report/read/program_output.h"

namespace tarn::report {
namespace {

Result<Profile> MapProfile(const std::string& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) return Status(Code::kInvalidValue, "not a regular file");
  if (error) return Status(Code::kInvalidValue, error.message());
  if (size == 0) return Status(Code::kInvalidValue, "the file is empty");

  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return Status(Code::kInvalidValue, std::strerror(errno));
  void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (bytes == MAP_FAILED) return Status(Code::kInvalidValue, std::strerror(errno));
  std::shared_ptr<void> mapping(bytes, [size](void* start) { munmap(start, size); });

  TARN_TRY(profile, ParseProfile({static_cast<const char*>(bytes), size}));
  profile->mapping = std::move(mapping);
  return profile;
}

bool IsPickle(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         static_cast<char>(std::ifstream(path).get()) == kPickleStart;
}

// The Python package has the one reader of snapshots, which says what is wrong with a bad one. The
// copy that this program came in is preferred, and nothing is imported from the current folder.
constexpr const char* kConvert = R"(import sys
sys.path = [folder for folder in sys.path if folder]
from pathlib import Path
package = Path(sys.argv[1]).parents[1]
if (package / "convert").is_dir():
    sys.path.insert(0, str(package.parent))
try:
    from tarn.convert import main
except ImportError as error:
    sys.exit(f"tarn: a snapshot needs Tarn's Python package (`pip install .`): {error}")
sys.exit(main(["--format=profile", "--output=-", "--", sys.argv[2]])))";

Result<Profile> OpenSnapshot(const std::string& path) {
  const Result<Descriptor> converted =
      OutputOf({"python3", "-c", kConvert, std::filesystem::read_symlink("/proc/self/exe"), path});
  if (converted.ok()) return MapProfile(PathOf(*converted));
  return Status(Code::kInvalidValue, fmt::format("it did not open as a PyTorch snapshot: {}",
                                                 converted.status().message()));
}

}  // namespace

Result<std::vector<Profile>> OpenProfiles(const std::vector<std::string>& paths) {
  std::vector<Profile> profiles;
  std::set<int32_t> ranks;
  int64_t earliest = INT64_MAX;
  for (const std::string& path : paths) {
    Result<Profile> profile = IsPickle(path) ? OpenSnapshot(path) : MapProfile(path);
    if (!profile.ok()) {
      return Status(profile.status().code(),
                    fmt::format("{}: {}", path, profile.status().message()));
    }
    profile->path = path;
    LookUpLines(*profile);
    if (profile->process.rank >= 0) ranks.insert(profile->process.rank);
    // A process that was killed at once has no anchor.
    if (profile->process.unix_time != 0) earliest = std::min(earliest, profile->process.unix_time);
    profiles.push_back(std::move(*profile));
  }
  for (Profile& profile : profiles) {
    profile.rank = ranks.size() == paths.size() ? profile.process.rank : &profile - profiles.data();
    profile.start_offset = std::max<int64_t>(profile.process.unix_time - earliest, 0);
  }
  std::ranges::sort(profiles, {}, &Profile::rank);
  return profiles;
}

}  // namespace tarn::report
