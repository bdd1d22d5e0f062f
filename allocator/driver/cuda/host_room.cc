#include "allocator/driver/cuda/host_room.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string_view>

namespace tarn {
namespace {

// The number after `key`, on the first line that starts with it.
std::optional<uint64_t> NumberIn(const std::string& file, std::string_view key = {}) {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(key)) continue;
    const char* const text = line.c_str() + key.size();
    char* end = nullptr;
    const uint64_t number = std::strtoull(text, &end, 10);
    return end != text ? std::optional(number) : std::nullopt;
  }
  return std::nullopt;
}

struct GroupFiles {
  std::string_view controller;  // As /proc/self/cgroup has it.
  const char* mount;
  const char* limit;
  const char* usage;
  const char* active_files;
  const char* inactive_files;
};

constexpr GroupFiles kVersion2{"::",           "/sys/fs/cgroup", "/memory.max", "/memory.current",
                               "active_file ", "inactive_file "};
constexpr GroupFiles kVersion1{":memory:",
                               "/sys/fs/cgroup/memory",
                               "/memory.limit_in_bytes",
                               "/memory.usage_in_bytes",
                               "total_active_file ",
                               "total_inactive_file "};

Bytes RoomInGroup(const std::string& folder, const GroupFiles& files) {
  const std::optional<uint64_t> limit = NumberIn(folder + files.limit);
  if (!limit) return Bytes::Max();
  const std::string stat = folder + "/memory.stat";
  const Bytes cached(NumberIn(stat, files.active_files).value_or(0) +
                     NumberIn(stat, files.inactive_files).value_or(0));
  return Excess(Bytes(*limit), Excess(Bytes(NumberIn(folder + files.usage).value_or(0)), cached));
}

}  // namespace

Bytes HostRoom(const std::string& root) {
  const std::optional<uint64_t> available = NumberIn(root + "/proc/meminfo", "MemAvailable:");
  Bytes room = available ? KiB(*available) : Bytes::Max();
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const GroupFiles& files : {kVersion2, kVersion1}) {
      const size_t found = line.find(files.controller);
      if (found == std::string::npos) continue;
      // Every ancestor's limit holds too, and a container sees its own group at the top.
      const std::string mount = root + files.mount;
      std::string path = line.substr(found + files.controller.size()) + "/";
      for (size_t slash = 0; (slash = path.rfind('/')) != std::string::npos;) {
        path.resize(slash);
        room = std::min(room, RoomInGroup(mount + path, files));
      }
    }
  }
  return room;
}

}  // namespace tarn
