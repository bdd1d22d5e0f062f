// Looks up the functions, files and lines of native frames with addr2line, from GNU binutils.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "tools/report/read/profile.h"
#include "tools/report/read/program_output.h"

namespace tarn::report {
namespace {

// Well within the room that Linux gives a command's arguments.
constexpr size_t kAddressesInCommand = 4096;

using Lines = std::vector<std::string>;
using FramesByAddress = std::map<uint64_t, std::vector<profile::FrameId>>;

// For each address the output has that address, and then a function and a "file:line" for the call
// and for each one that it was inlined in. With no line, its function is only the nearest symbol,
// which in a stripped file is the wrong one.
std::vector<Lines> ReadLines(std::istream& output) {
  std::vector<Lines> found;
  for (std::string function, place; std::getline(output, function);) {
    if (function.starts_with("0x")) {
      found.emplace_back();
    } else if (std::getline(output, place) && !found.empty()) {
      place = place.substr(0, place.find(" (discriminator "));
      if (!place.starts_with("??") && !place.ends_with(":?") && !place.ends_with(":0")) {
        found.back().push_back(fmt::format("{} in {}", place, function));
      }
    }
  }
  return found;
}

Status LookUp(const std::string& object, const FramesByAddress& frames, Profile& profile) {
  for (auto next = frames.begin(); next != frames.end();) {
    std::vector<std::string> command = {"addr2line", "-aCfi", "-e", object};
    auto asked = next;
    for (size_t n = 0; n < kAddressesInCommand && next != frames.end(); ++n, ++next) {
      command.push_back(fmt::format("{:#x}", next->first));
    }
    TARN_TRY(file, OutputOf(std::move(command)));
    std::ifstream output(PathOf(*file));
    for (const Lines& lines : ReadLines(output)) {
      if (asked == next) break;
      for (const profile::FrameId frame : (asked++)->second) {
        if (!lines.empty()) profile.source_lines[frame] = lines;
      }
    }
  }
  return {};
}

}  // namespace

void LookUpLines(Profile& profile) {
  std::map<std::pair<std::string, int64_t>, FramesByAddress> objects;
  for (const profile::FrameRecord& frame : profile.frames) {
    const std::string object = profile.Text(frame.object);
    if (object.starts_with('/'))
      objects[{object, frame.modified}][frame.address].push_back(frame.id);
  }
  std::vector<std::string> changed;
  for (const auto& [object, frames] : objects) {
    const auto& [path, modified] = object;
    struct stat file{};
    if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_mtime != modified) {
      changed.push_back(path);
    } else if (const Status status = LookUp(path, frames, profile); !status.ok()) {
      profile.lookup_problems.push_back(
          fmt::format("native frames lack their lines, which addr2line from binutils finds: {}",
                      status.message()));
      return;
    }
  }
  if (changed.empty()) return;
  profile.lookup_problems.push_back(
      fmt::format("frames lack their lines in files that are missing here or have changed: {}",
                  fmt::join(changed, ", ")));
}

}  // namespace tarn::report
