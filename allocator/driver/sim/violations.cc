#include "allocator/driver/sim/violations.h"

#include <fmt/format.h>

#include <utility>

namespace tarn::sim {

void Violations::Report(std::string text) {
  if (list_.size() < kMostKept) list_.push_back(std::move(text));
}

void Violations::DeadHandle(std::string_view kind, uint64_t handle) {
  Report(fmt::format("dead handle: {} {:#x} was destroyed, or never existed", kind, handle));
}

std::string Name(Range range) {
  return fmt::format("[{:#x}, {:#x})", range.start.value(), range.end().value());
}

std::string Name(StreamId stream) {
  if (stream == kNoStream) return "the host";
  return fmt::format("stream {}", static_cast<uint64_t>(stream));
}

}  // namespace tarn::sim
