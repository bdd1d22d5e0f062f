// The C functions for scopes, call stacks, operators, steps and profiles.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "allocator/api/handles.h"
#include "allocator/api/process.h"
#include "allocator/live/late_profile.h"
#include "allocator/profile/catalog.h"
#include "allocator/profile/cuda/cuda_platform.h"
#include "allocator/profile/cuda/current_operator.h"
#include "allocator/profile/format/labels.h"
#include "tarn/adapter.h"
#include "tarn/tensors.h"

using tarn::Allocator;
using tarn::Status;
using tarn::api::Call;
using tarn::api::NullArgument;

namespace {

[[gnu::constructor]] void PlugInPlatform() { tarn::SetPlatformFactory(&tarn::MakeCudaPlatform); }

// Held while the hook is told, so that it ends with the latest news.
constinit tarn::Mutex recording_hook_mutex;
constinit decltype(tarnOperatorHooks::on_recording) recording_hook
    TARN_GUARDED_BY(recording_hook_mutex) = nullptr;

void TellRecordingHook(Allocator& allocator) {
  const tarn::Guard guard(recording_hook_mutex);
  if (recording_hook != nullptr) recording_hook(allocator.profiler().keeps_history() ? 1 : 0);
}

void AskForOperator(std::string& text) {
  using tarn::profile::OperatorLabel;
  const tarnOperator* const running = tarn::CurrentOperator();
  if (running == nullptr) return;
  OperatorLabel{running->name, running->module}.AppendTo(text.append(OperatorLabel::kFramePrefix));
  text.push_back('\0');
}

void AskForFrames(tarnFrameHook hook, void* user_data, size_t depth, std::string& text) {
  std::array<tarnFrame, tarn::kMostFrames> frames;
  std::fill_n(frames.begin(), depth, tarnFrame());
  const size_t count = std::min(hook(frames.data(), depth, user_data), depth);
  if (count != 0) AskForOperator(text);
  for (const tarnFrame& frame : std::span(frames).first(count)) {
    const fmt::format_int line(frame.line);
    text.append(frame.file != nullptr ? frame.file : "?").push_back(':');
    text.append(line.data(), line.size()).append(" in ");
    text.append(frame.function != nullptr ? frame.function : "?").push_back('\0');
  }
}

void AskForSite(tarnSite (*hook)(), tarn::Catalog* catalog, size_t depth, std::string& text) {
  const auto frames = catalog->Frames(catalog->SiteOf(tarn::SiteId{hook()}).stack);
  if (!frames.empty()) AskForOperator(text);
  for (const std::string_view frame : std::span(frames).first(std::min(frames.size(), depth))) {
    text.append(frame).push_back('\0');
  }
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
    if (hook != nullptr) wrapped = std::bind_front(AskForFrames, hook, user_data);
    allocator.profiler().SetFrameHook(std::move(wrapped));
    return Status();
  });
}

cudaError_t tarnSiteCreate(tarnSite* site, const char* const* frames, size_t count) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (site == nullptr) return NullArgument("site");
    if (frames == nullptr && count != 0) return NullArgument("frames");
    const std::span all(frames, count);
    if (std::ranges::count(all, nullptr) != 0) return NullArgument("frames[i]");
    *site = static_cast<tarnSite>(allocator.profiler().catalog().Intern(all));
    return {};
  });
}

cudaError_t tarnSiteForEachFrame(tarnSite site, void (*visit)(const char*, void*),
                                 void* user_data) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (visit == nullptr) return NullArgument("visit");
    tarn::Catalog& catalog = allocator.profiler().catalog();
    for (const std::string_view frame : catalog.Frames(catalog.SiteOf(tarn::SiteId{site}).stack)) {
      visit(std::string(frame).c_str(), user_data);
    }
    return {};
  });
}

cudaError_t tarnSetSiteHook(tarnSite (*hook)()) {
  return Call(__func__, [&](Allocator& allocator) {
    tarn::Profiler& profiler = allocator.profiler();
    tarn::FrameHook wrapped;
    if (hook != nullptr) wrapped = std::bind_front(AskForSite, hook, &profiler.catalog());
    profiler.SetFrameHook(std::move(wrapped), tarn::Profiler::HookUse::kWhileRecording);
    allocator.tensors().SetSiteHook(hook);
    return Status();
  });
}

cudaError_t tarnSetOperatorHooks(const tarnOperatorHooks* hooks) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (hooks == nullptr) return NullArgument("hooks");
    tarn::operator_hook.store(hooks->current);
    {
      const tarn::Guard guard(recording_hook_mutex);
      recording_hook = hooks->on_recording;
    }
    TellRecordingHook(allocator);
    return {};
  });
}

cudaError_t tarnStep() {
  return Call(__func__, [](Allocator& allocator) {
    allocator.profiler().Step();
    return Status();
  });
}

cudaError_t tarnIsRecording(int* recording) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    if (recording == nullptr) return NullArgument("recording");
    *recording = allocator.profiler().keeps_history() ? 1 : 0;
    return {};
  });
}

cudaError_t tarnProfileStart(const char* file) {
  return Call(__func__, [&](Allocator& allocator) {
    if (file == nullptr) return NullArgument("file");
    Status started = tarn::live::StartProfile(allocator, file);
    TellRecordingHook(allocator);
    return started;
  });
}

cudaError_t tarnProfileStop() {
  return Call(__func__, [](Allocator& allocator) {
    Status stopped = allocator.profiler().Stop();
    TellRecordingHook(allocator);
    return stopped;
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
