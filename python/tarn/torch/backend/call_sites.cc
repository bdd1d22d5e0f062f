#include "call_sites.h"

#include <algorithm>

namespace tarn::pytorch {
namespace {

constexpr size_t kFramesInSite = 3;

// Recursion can make new stacks without end.
constexpr size_t kMostStacks = 1 << 16;

// The length of the longest of `folders` that holds the frame's file, or 0.
size_t FolderLength(const PythonFrame& frame, const std::vector<std::string>& folders) {
  size_t length = 0;
  for (const std::string& folder : folders) {
    if (frame.file.starts_with(folder)) length = std::max(length, folder.size());
  }
  return length;
}

}  // namespace

tarnSite CallSites::Here() {
  return state_.WithLock([&](State& state) {
    const uint64_t hash = is_stopped() ? 0 : HashPythonStack();
    const auto found = state.by_stack.find(hash);
    return found != state.by_stack.end() ? found->second : Learn(hash, state);
  });
}

void CallSites::Stop() {
  state_.WithLock([&](State&) { is_stopped_ = true; });
}

[[gnu::noinline]] tarnSite CallSites::Learn(uint64_t hash, State& state) const {
  if (state.by_stack.size() == kMostStacks) state.by_stack.clear();
  return state.by_stack[hash] = is_stopped() ? 0 : Create(Choose(ReadPythonStack()));
}

tarnSite CallSites::Create(const std::vector<std::string>& frames) {
  std::vector<const char*> texts(frames.size());
  std::ranges::transform(frames, texts.begin(), [](const auto& frame) { return frame.c_str(); });
  tarnSite site = 0;
  (void)tarnSiteCreate(&site, texts.data(), texts.size());
  return site;
}

std::vector<std::string> CallSites::Choose(std::vector<PythonFrame> stack) const {
  const auto is_hidden = [&](const PythonFrame& frame) {
    return FolderLength(frame, folders_.hidden) != 0;
  };
  const auto is_library = [&](const PythonFrame& frame) {
    return FolderLength(frame, folders_.libraries) != 0;
  };
  if (!std::ranges::all_of(stack, is_hidden)) std::erase_if(stack, is_hidden);
  if (!std::ranges::all_of(stack, is_library)) {
    stack.erase(std::remove_if(stack.begin() + 1, stack.end(), is_library), stack.end());
  }
  stack.resize(std::min(stack.size(), kFramesInSite));
  std::vector<std::string> texts(stack.size());
  std::ranges::transform(stack, texts.begin(), [&](const PythonFrame& frame) {
    return frame.file.substr(FolderLength(frame, folders_.libraries)) + ':' +
           std::to_string(frame.line) + " in " + frame.function;
  });
  return texts;
}

}  // namespace tarn::pytorch
