#include "allocator/order/graphs/graphs.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tarn {
namespace {

using GoneFlag = std::shared_ptr<std::atomic<bool>>;

constinit std::atomic<uint64_t> departures{0};

// Runs on a thread of the driver's, perhaps after the allocator is destroyed, and may not call
// CUDA.
void OnGone(void* argument) {
  const std::unique_ptr<GoneFlag> flag(static_cast<GoneFlag*>(argument));
  (*flag)->store(true);
  ++departures;
}

}  // namespace

Graphs::~Graphs() {
  for (const auto& [id, entry] : entries_) {
    if (entry.probe) (void)driver_.DestroyStream(*entry.probe);
  }
  for (const auto& [context, probe] : idle_probes_) (void)driver_.DestroyStream(probe);
}

Result<std::shared_ptr<Capture>> Graphs::Enter(StreamHandle stream, const CaptureState& state,
                                               const Context& context) {
  const Guard guard(mutex_);
  auto found = entries_.find(state.id);
  if (found == entries_.end()) {
    TARN_TRY(entry, Start(stream, state, context));
    found = entries_.emplace(state.id, std::move(*entry)).first;
    in_progress_.insert(&found->second);
    may_be_in_progress_ = true;
  }
  found->second.devices |= Only(context.device);
  return found->second.capture;
}

Arena& Graphs::ArenaFor(Capture& capture, PoolCaches& pool, const Context& context) {
  if (Arena* const arena = capture.ArenaOf(pool)) return *arena;
  std::shared_ptr<Arena> arena;
  if (pool.traits().is_shared_by_graphs) {
    const Guard guard(mutex_);
    std::weak_ptr<Arena>& shared = shared_arenas_[pool.traits().id];
    arena = shared.lock();
    if (arena == nullptr) shared = arena = std::make_shared<Arena>(pool, NewHold(context));
  } else {
    arena = std::make_shared<Arena>(pool, capture.hold());
  }
  return capture.SetArena(pool, arena);
}

std::shared_ptr<Arena> Graphs::SharedArena(PoolCaches& pool) {
  const Guard guard(mutex_);
  const auto found = shared_arenas_.find(pool.traits().id);
  return found != shared_arenas_.end() ? found->second.lock() : nullptr;
}

std::vector<std::shared_ptr<Capture>> Graphs::InProgress(DeviceSet devices) {
  if (!may_be_in_progress_) return {};
  const Guard guard(mutex_);
  NoticeEnds();
  may_be_in_progress_ = !in_progress_.empty();
  std::vector<std::shared_ptr<Capture>> captures;
  for (const Entry* const entry : in_progress_) {
    if ((entry->devices & devices).any()) captures.push_back(entry->capture);
  }
  return captures;
}

std::optional<Graphs::Permit> Graphs::TryPermit(DeviceSet devices) {
  std::optional<Permit> permit = TryPermitUnlessAnnounced();
  if (permit && (!InProgress(devices).empty() || LegacyStreamIsBlocked())) permit.reset();
  return permit;
}

std::optional<Graphs::Permit> Graphs::TryPermitUnlessAnnounced() {
  if (AnyAnnounced()) return std::nullopt;
  Permit permit = permits_.Enter();
  return announced_ != 0 ? std::nullopt : std::optional(std::move(permit));
}

uint64_t Graphs::Add(std::optional<StreamHandle> stream) {
  uint64_t token = 0;
  {
    const Guard guard(mutex_);
    token = ++announcements_;
    announcers_.push_back({std::this_thread::get_id(), token, stream});
    announced_ = announcers_.size();
  }
  permits_.AwaitPasses();
  return token;
}

bool Graphs::Retract() {
  const Guard guard(mutex_);
  const auto is_any = [](const Announcement& each) { return !each.stream; };
  auto found = std::ranges::find_if(announcers_, [&](const Announcement& each) {
    return is_any(each) && each.thread == std::this_thread::get_id();
  });
  if (found == announcers_.end()) found = std::ranges::find_if(announcers_, is_any);
  if (found == announcers_.end()) return false;
  announcers_.erase(found);
  announced_ = announcers_.size();
  return true;
}

void Graphs::ForgetExpected(uint64_t token) {
  const Guard guard(mutex_);
  std::erase_if(announcers_, [&](const auto& each) { return each.stream && each.token == token; });
  announced_ = announcers_.size();
}

bool Graphs::AnyAnnounced() {
  if (announced_ == 0) return false;
  const Guard guard(mutex_);
  for (auto each = announcers_.begin(); each != announcers_.end();) {
    const bool is_own = each->thread == std::this_thread::get_id();
    const bool can_ask = each->stream && (is_own || each->stream != kPerThreadStream);
    const bool is_running = can_ask && driver_.IsRunning(*each->stream);
    const bool has_lapsed = is_running && (each->has_begun || is_own);
    each->has_begun |= can_ask && !is_running;
    each = has_lapsed ? announcers_.erase(each) : each + 1;
  }
  announced_ = announcers_.size();
  return !announcers_.empty();
}

bool Graphs::AnyAnnouncedOrInProgress() {
  return AnyAnnounced() || !InProgress(DeviceSet().set()).empty();
}

std::optional<Graphs::Permit> Graphs::TryHoldOffCaptures(const Declarer& declarer) {
  Permit permit = permits_.Enter();
  if (AnyAnnounced() && AnnouncedByCaller() < announced_.load() && declarer != CallingThread()) {
    return std::nullopt;
  }
  return permit;
}

bool Graphs::CallerMayBeCapturing() {
  return AnyAnnounced() ? AnnouncedByCaller() != 0 : LegacyStreamIsBlocked();
}

// It is, during a capture on any blocking stream of the current context.
bool Graphs::LegacyStreamIsBlocked() {
  StreamState state;
  return driver_.HasCurrentContext() &&
         driver_.Identify(kLegacyStream, state) == Code::kCaptureImplicit;
}

size_t Graphs::AnnouncedByCaller() {
  const Guard guard(mutex_);
  return std::ranges::count(announcers_, std::this_thread::get_id(), &Announcement::thread);
}

void Graphs::ReleaseGone() {
  const uint64_t now = departures.load();
  if (now == departures_seen_.load()) return;
  const Guard guard(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const bool gone = entry->second.gone->load();
    if (gone) End(entry->second);
    entry = gone ? entries_.erase(entry) : std::next(entry);
  }
  RaiseTo(departures_seen_, now);
}

void Graphs::LoseWith(const Context& context) {
  const Guard guard(mutex_);
  std::erase_if(in_progress_, [&](const Entry* entry) { return entry->context == context; });
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.context == context; });
  idle_probes_.erase(context.id);
}

void Graphs::LoseMemoryOf(const PoolCaches& pool) {
  std::vector<std::shared_ptr<Capture>> captures;
  {
    const Guard guard(mutex_);
    for (const auto& [id, entry] : entries_) captures.push_back(entry.capture);
  }
  for (const auto& capture : captures) {
    if (Arena* const arena = capture->ArenaOf(pool)) arena->Clear();
  }
}

bool Graphs::Uses(const PoolCaches& pool) {
  const Guard guard(mutex_);
  NoticeEnds();
  return std::ranges::any_of(std::views::values(entries_), [&](const Entry& entry) {
    return entry.capture->ArenaOf(pool) != nullptr ||
           (entry.probe && entry.capture->chosen_pool() == pool.traits().pool);
  });
}

Result<Graphs::Entry> Graphs::Start(StreamHandle stream, const CaptureState& state,
                                    const Context& context) {
  constexpr std::string_view kDoing = "joining the capture";
  NoticeEnds();
  auto idle = idle_probes_.find(context.id);
  if (idle == idle_probes_.end()) {
    StreamHandle created{};
    TARN_RETURN_IF_ERROR(driver_.Check(driver_.CreateStreamIn(context, created), kDoing));
    idle = idle_probes_.emplace(context.id, created);
  }
  Entry entry{.gone = std::make_shared<std::atomic<bool>>(false), .context = context};
  auto flag = std::make_unique<GoneFlag>(entry.gone);
  TARN_RETURN_IF_ERROR(
      driver_.Check(driver_.NotifyWhenGone(state.graph, OnGone, flag.get()), kDoing));
  (void)flag.release();  // NOLINT(bugprone-unused-return-value): OnGone deletes it.

  // A probe that may be half in the capture is of no further use.
  const StreamHandle probe = idle_probes_.extract(idle).mapped();
  if (Status joined = driver_.Check(driver_.JoinCapture(stream, probe), kDoing); !joined.ok()) {
    (void)driver_.DestroyStream(probe);
    return joined;
  }
  entry.probe = probe;
  entry.capture = std::make_shared<Capture>(state.id, NewHold(context));
  return entry;
}

std::shared_ptr<GraphHold> Graphs::NewHold(const Context& context) {
  const StreamId id{static_cast<uint64_t>(kFirstGraphId) + holds_++};
  return std::make_shared<GraphHold>(shards_.PinOrAdd(id, context));
}

// A probe that cannot be asked counts as still capturing.
void Graphs::NoticeEnds() {
  for (auto next = in_progress_.begin(); next != in_progress_.end();) {
    Entry& entry = **next++;
    StreamState state;
    if (entry.probe && driver_.Identify(*entry.probe, state) == Code::kOk && !state.capturing) {
      End(entry);
    }
  }
}

void Graphs::End(Entry& entry) {
  if (!entry.probe) return;
  idle_probes_.emplace(entry.context.id, *entry.probe);
  entry.probe.reset();
  in_progress_.erase(&entry);
  entry.capture->ForgetNodes();
}

}  // namespace tarn
