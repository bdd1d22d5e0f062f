// What the profiler hears from the pools, and its scopes.
#include "allocator/profile/label_parts.h"
#include "allocator/profile/out_of_memory.h"
#include "allocator/profile/profiler_parts.h"

namespace tarn {
namespace {

constexpr size_t kDefaultHookDepth = 16;

// A ScopeId is its serial number above its thread's index.
constexpr int kThreadBits = 16;
uint32_t ThreadOf(ScopeId scope) { return static_cast<uint64_t>(scope) % (1U << kThreadBits); }
uint64_t SerialOf(ScopeId scope) { return static_cast<uint64_t>(scope) >> kThreadBits; }

Status NotOpen() { return {Code::kInvalidHandle, "the scope is not open"}; }

Bytes MostReservable(const FailedRequest& request, const MemoryMap& map) {
  if (request.stopped_by_limit) return map.pools.front().limit;
  Bytes most = Excess(map.device_free, request.headroom);
  for (const PoolMap& pool : map.pools) most += pool.reserved;
  return most;
}

}  // namespace

// With the history alone, a call reads the clock once: an allocation at its end and a free at its
// start, which keeps the order of two threads' uses of one address.
CallStart Profiler::StartAllocate() {
  CallStart start;
  if (open_scopes_.load(std::memory_order_relaxed) != 0) {
    start.label = parts_->threads.Mine().scopes.label();
  }
  if (parts_->options.stack_depth != 0 || hook_.load(std::memory_order_relaxed) != nullptr) {
    start.label = LabelWithStack(start.label);
  }
  start.timed = level() == TimingLevel::kOps;
  if (start.timed) start.time = Ticks();
  return start;
}

CallStart Profiler::StartFree() {
  const bool timed = level() == TimingLevel::kOps;
  return {.time = timed || parts_->history() != nullptr ? Ticks() : 0, .timed = timed};
}

[[gnu::always_inline]] inline void Profiler::Parts::Record(BlockEvent::Kind kind, CallStart start,
                                                           const BlockInfo& block,
                                                           StreamId stream) {
  const bool is_free = kind == BlockEvent::Kind::kFree;
  const bool timed = start.timed;
  History* const history = this->history();
  // A free that began before the profile did has no time yet.
  const bool ends_now = !is_free || start.time == 0;
  const uint64_t now = timed || (history != nullptr && ends_now) ? Ticks() : 0;
  ThreadProfile& thread = threads.Mine();

  if (const auto label = LabelParts::Of(block.label); label.thread != 0 && block.device != kHost) {
    ThreadProfile* const owner =
        label.thread == thread.index ? &thread : threads.Find(label.thread);
    if (is_free) {
      owner->scopes.CountFree(label, block.size);
    } else {
      owner->scopes.CountAllocation(label, block.size);
    }
  }
  const uint64_t duration = timed ? std::max(now, start.time) - start.time : BlockEvent::kNotTimed;
  if (timed) {
    thread.times.Add({block.device, stream},
                     is_free ? &HostTimes::Calls::free : &HostTimes::Calls::allocate, duration);
  }
  if (history != nullptr) history->Add(kind, block, stream, ends_now ? now : start.time, duration);
}

void Profiler::OnAllocate(CallStart start, const BlockInfo& block) {
  parts_->Record(BlockEvent::Kind::kAllocate, start, block, block.owner);
}

void Profiler::OnFree(CallStart start, const BlockInfo& block, StreamId stream) {
  parts_->Record(BlockEvent::Kind::kFree, start, block, stream);
}

void Profiler::OnPoolCreated(PoolId pool, DeviceId device, std::string_view name) {
  if (!keeps_history()) return;
  DescribeDevice(device);
  parts_->catalog.Define(profile::PoolRecord{
      static_cast<uint32_t>(pool), static_cast<uint32_t>(device), parts_->catalog.Intern(name)});
}

void Profiler::OnPoolEvent(const PoolEvent& event) {
  History* const history = parts_->history();
  if (history == nullptr) return;
  const int64_t now = HostNow();
  history->Add(profile::PoolEventRecord{.start = now - event.time.count(),
                                        .end = now,
                                        .stream = static_cast<uint64_t>(event.stream),
                                        .pages = event.pages,
                                        .reserved = event.reserved.count(),
                                        .pool = static_cast<uint32_t>(event.pool),
                                        .kind = static_cast<profile::PoolEventKind>(event.kind),
                                        .limit = event.limit.count()});
}

void Profiler::OnPause(const PauseEvent& event) {
  History* const history = parts_->history();
  if (history == nullptr) return;
  const int64_t now = HostNow();
  history->Add(profile::PauseRecord{.start = now - event.time.count(),
                                    .end = now,
                                    .size = event.size.count(),
                                    .copied = event.copied.count(),
                                    .host_buffers = event.host_buffers.count(),
                                    .pool = static_cast<uint32_t>(event.pool),
                                    .is_resume = event.is_resume ? 1U : 0U});
}

std::string Profiler::OnOutOfMemory(const FailedRequest& request, const MemoryMap& map) {
  std::map<StreamId, std::string> names;
  for (const auto& [stream, name] : parts_->timer.Names()) {
    if (!name.empty()) names[stream.second] = name;
  }
  std::string report = ExplainOutOfMemory(request, map, parts_->catalog, names);
  if (History* const history = parts_->history()) {
    const Site site = parts_->catalog.SiteOf(LabelParts::Of(StartAllocate().label).site);
    history->Add(profile::OutOfMemoryRecord{
        HostNow(), request.size.count(), static_cast<uint64_t>(request.stream),
        static_cast<uint32_t>(request.device), parts_->catalog.Intern(report), site.tag, site.stack,
        MostReservable(request, map).count()});
    // The program may abort next.
    Warn(history->Flush());
  }
  return report;
}

void Profiler::OnContextLost(uint64_t context_id) { parts_->timer.ForgetContext(context_id); }

std::string Profiler::TagOf(Label label) {
  Catalog& catalog = parts_->catalog;
  return std::string(catalog.Text(catalog.SiteOf(LabelParts::Of(label).site).tag));
}

Catalog& Profiler::catalog() { return parts_->catalog; }

ScopeId Profiler::OpenScope(std::string_view name) {
  ThreadProfile& thread = parts_->threads.Mine();
  const uint64_t serial = thread.scopes.Open(name, parts_->catalog);
  const Guard guard(mutex_);
  ++open_scopes_;
  UpdateWatching();
  return ScopeId{serial << kThreadBits | thread.index};
}

Result<ScopeStats> Profiler::ReadScope(ScopeId scope) {
  ThreadProfile* const thread = parts_->threads.Find(ThreadOf(scope));
  const auto found = thread != nullptr ? thread->scopes.Find(SerialOf(scope)) : std::nullopt;
  if (!found) return NotOpen();
  return found->stats;
}

Status Profiler::CloseScope(ScopeId scope) {
  ThreadProfile* const thread = parts_->threads.Find(ThreadOf(scope));
  const auto closed = thread != nullptr ? thread->scopes.Close(SerialOf(scope)) : std::nullopt;
  if (!closed) return NotOpen();
  if (History* const history = parts_->history()) {
    history->Add(profile::ScopeRecord{closed->start, HostNow(), closed->stats.peak_live.count(),
                                      closed->tag, ThisThreadId()});
  }
  const Guard guard(mutex_);
  --open_scopes_;
  UpdateWatching();
  return {};
}

void Profiler::SetFrameHook(FrameHook hook, HookUse use) {
  const Guard guard(mutex_);
  // One that is always in use, such as the program's own, does not give way to one that is idle.
  if (use == HookUse::kWhileRecording && hook_.load() != nullptr && !keeps_history()) return;
  chosen_hook_ =
      hook ? hooks_.emplace_back(std::make_unique<FrameHook>(std::move(hook))).get() : nullptr;
  hook_use_ = use;
  UpdateWatching();
}

Label Profiler::LabelWithStack(Label label) {
  Catalog& catalog = parts_->catalog;
  CallStacks& stacks = parts_->threads.Mine().stacks;
  const size_t depth = parts_->options.stack_depth;
  LabelParts parts = LabelParts::Of(label);
  std::optional<SiteId> site;
  if (const FrameHook* const hook = hook_.load()) {
    site = stacks.FromHook(parts.site, *hook, depth != 0 ? depth : kDefaultHookDepth, catalog);
  }
  if (!site && depth != 0) site = stacks.Native(parts.site, depth, catalog);
  parts.site = site.value_or(parts.site);
  return parts.Pack();
}

}  // namespace tarn
