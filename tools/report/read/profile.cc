#include "tools/report/read/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "allocator/profile/format/labels.h"

namespace tarn::report {
namespace {

bool IsInLibraryHeader(std::string_view frame) {
  constexpr std::array kFolders = {"/include/c++/",  "/include/tarn/",   "/include/cuda",
                                   "/include/cccl/", "/include/thrust/", "/include/cub/",
                                   "/include/rmm/"};
  return std::ranges::any_of(
      kFolders, [&](const char* folder) { return frame.find(folder) != std::string_view::npos; });
}

}  // namespace

std::string Profile::Text(profile::StringId id) const {
  const auto index = static_cast<size_t>(id);
  return index < strings.size() ? std::string(strings[index]) : "";
}

std::vector<std::string> Profile::Stack(profile::FrameId stack, size_t most) const {
  std::vector<std::string> texts;
  for (size_t depth = 0; depth < kMostStackFrames && stack != profile::FrameId() &&
                         static_cast<size_t>(stack) < frames.size();
       ++depth) {
    const profile::FrameRecord& frame = frames[static_cast<size_t>(stack)];
    if (const auto lines = source_lines.find(stack); lines != source_lines.end()) {
      texts.insert(texts.end(), lines->second.begin(), lines->second.end());
    } else if (std::string text = Text(frame.text);
               depth != 0 || !text.starts_with(profile::OperatorLabel::kFramePrefix)) {
      texts.push_back(std::move(text));
    }
    stack = frame.caller;
  }
  const auto site = std::ranges::find_if_not(texts, IsInLibraryHeader);
  if (site != texts.end()) texts.erase(texts.begin(), site);
  texts.resize(std::min(texts.size(), most));
  return texts;
}

std::string Profile::StreamName(StreamKey stream) const {
  const auto named = stream_names.find(stream);
  return profile::StreamLabel(stream.id, named == stream_names.end() ? "" : Text(named->second));
}

std::string Profile::PoolName(uint32_t pool) const {
  const std::string name = pools.contains(pool) ? Text(pools.at(pool).name) : "";
  return name.empty() ? fmt::format("pool {}", pool) : name;
}

std::string Profile::OpName(profile::OpId id) const {
  const std::string name = Text(Op(id).name);
  return name.empty() ? Text(Op(id).kind) : name;
}

uint32_t Profile::DeviceOfPool(uint32_t pool) const {
  const auto found = pools.find(pool);
  return found == pools.end() ? 0 : found->second.device;
}

bool Profile::Communicates() const {
  return std::ranges::count(ops, Activity::kCommunication, &profile::OpRecord::activity) != 0;
}

profile::OpId Profile::Derive(std::string name, std::string kind, Activity activity) {
  const auto keep = [this](std::string text) {
    strings.emplace_back(derived->emplace_back(std::move(text)));
    return static_cast<profile::StringId>(strings.size() - 1);
  };
  ops.push_back({.id = static_cast<profile::OpId>(ops.size()),
                 .name = keep(std::move(name)),
                 .kind = keep(std::move(kind)),
                 .activity = activity});
  return ops.back().id;
}

Stored<profile::SpanRecord> Profile::Derive(const profile::SpanRecord& span) {
  const profile::RecordHeader header{span.kType, sizeof span};
  std::string& bytes = derived->emplace_back(reinterpret_cast<const char*>(&header), sizeof header);
  bytes.append(reinterpret_cast<const char*>(&span), sizeof span);
  return {span.start, bytes.data()};
}

std::string DeviceName(uint32_t device) {
  return device == profile::kHostDevice ? "pinned" : fmt::format("gpu{}", device);
}

}  // namespace tarn::report
