#include <fmt/format.h>

#include "tools/report/export/exports.h"

namespace tarn::report {
namespace {

// In a log, 0 to 2 are the default streams' handles.
constexpr uint64_t kFirstHandle = 16;

std::string TimeOfDay(uint64_t unix_time) {
  const uint64_t seconds = unix_time / 1'000'000'000;
  return fmt::format("{:02}:{:02}:{:02}.{:06}", seconds / 3600 % 24, seconds / 60 % 60,
                     seconds % 60, unix_time / 1000 % 1'000'000);
}

}  // namespace

void WriteRmmLog(const Profile& profile, uint32_t device, std::ostream& out) {
  out << "Thread,Time,Action,Pointer,Size,Stream\n";
  for (const Stored<Block>& stored : profile.blocks) {
    const Block block = stored.Load();
    if (block.device != device) continue;
    out << fmt::format("{},{},{},{:#x},{},{:#x}\n", block.thread,
                       TimeOfDay(profile.process.unix_time + (block.time - profile.process.time)),
                       stored.type() == profile::RecordType::kFree ? "free" : "allocate",
                       block.address, block.size,
                       block.stream == profile::kNoStreamId ? 0 : block.stream + kFirstHandle);
  }
}

}  // namespace tarn::report
