// The C functions for scopes, call stacks, steps and profiles.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "allocator/api/handles.h"
#include "allocator/api/process.h"
#include "allocator/profile/cuda/cuda_platform.h"

using tarn::Allocator;
using tarn::Status;
using tarn::api::Call;
using tarn::api::NullArgument;

namespace {

[[gnu::constructor]] void PlugInPlatform() { tarn::SetPlatformFactory(&tarn::MakeCudaPlatform); }

std::vector<std::string> AskForFrames(tarnFrameHook hook, void* user_data, size_t depth) {
  std::array<tarnFrame, tarn::kMostFrames> frames{};
  const size_t count = std::min(hook(frames.data(), depth, user_data), depth);
  std::vector<std::string> texts;
  for (const tarnFrame& frame : std::span(frames).first(count)) {
    texts.push_back(fmt::format("{}:{} in {}", frame.file != nullptr ? frame.file : "?", frame.line,
                                frame.function != nullptr ? frame.function : "?"));
  }
  return texts;
}

}  // namespace

cudaError_t tarnScopeBegin(tarnScope_t* scope, const char* tag) {
  if (scope != nullptr) *scope = nullptr;
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (scope == nullptr) return NullArgument("scope");
    if (tag == nullptr) return NullArgument("tag");
    *scope = reinterpret_cast<tarnScope_t>(allocator.profiler().OpenScope(tag));
    return {};
  });
}

cudaError_t tarnScopeEnd(tarnScope_t scope) {
  return Call(__func__, [&](Allocator& allocator) {
    return allocator.profiler().CloseScope(tarn::ScopeId{reinterpret_cast<uintptr_t>(scope)});
  });
}

cudaError_t tarnSetFrameHook(tarnFrameHook hook, void* user_data) {
  return Call(__func__, [&](Allocator& allocator) {
    tarn::FrameHook wrapped;
    if (hook != nullptr)
      wrapped = [=](size_t depth) { return AskForFrames(hook, user_data, depth); };
    allocator.profiler().SetFrameHook(std::move(wrapped));
    return Status();
  });
}

cudaError_t tarnStep() {
  return Call(__func__, [](Allocator& allocator) {
    allocator.profiler().Step();
    return Status();
  });
}

cudaError_t tarnProfileFlush() {
  return Call(__func__, [](Allocator& allocator) { return allocator.profiler().Flush(); });
}

cudaError_t tarnProfileSave(const char* file) {
  return Call(__func__, [&](Allocator& allocator) {
    return file != nullptr ? allocator.profiler().Save(file) : NullArgument("file");
  });
}
