#include "tools/report/read/profile.h"

#include <fmt/format.h>

namespace tarn::report {

std::string Profile::Text(profile::StringId id) const {
  const auto index = static_cast<size_t>(id);
  return index < strings.size() ? std::string(strings[index]) : "";
}

std::string Profile::Site(profile::FrameId stack) const {
  const auto index = static_cast<size_t>(stack);
  return index < frames.size() ? Text(frames[index].text) : "";
}

std::string Profile::StreamName(StreamKey stream) const {
  if (const auto named = stream_names.find(stream); named != stream_names.end()) {
    if (std::string name = Text(named->second); !name.empty()) return name;
  }
  if (stream.id == profile::kNoStreamId) return "no stream";
  if (stream.id == profile::kGraphsStreamId) return "graphs";
  return fmt::format("stream {}", stream.id);
}

std::string Profile::OpName(profile::OpId id) const {
  const std::string name = Text(Op(id).name);
  return name.empty() ? Text(Op(id).kind) : name;
}

uint32_t Profile::DeviceOfPool(uint32_t pool) const {
  const auto found = pools.find(pool);
  return found == pools.end() ? 0 : found->second.device;
}

uint64_t Profile::SpanCount() const {
  uint64_t count = 0;
  for (const auto& [stream, of_stream] : spans) count += of_stream.size();
  return count;
}

std::string DeviceName(uint32_t device) {
  return device == profile::kHostDevice ? "pinned" : fmt::format("gpu{}", device);
}

}  // namespace tarn::report
