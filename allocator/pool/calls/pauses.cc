#include "allocator/pool/calls/pauses.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>
#include <string>
#include <vector>

#include "allocator/base/size_text.h"
#include "allocator/pool/calls/inventory.h"

namespace tarn {
namespace {

// A failure says what was being done, and to which pool.
Status WhileDoing(std::string_view doing, const Pool& pool, const Status& status) {
  if (status.ok()) return {};
  return {status.code(), fmt::format("{} {}: {}", doing, pool.Title(), status.message())};
}

Status CaptureInTheWay() { return {Code::kCaptureUnsupported, "a graph is being captured"}; }

bool IsOverLimit(Pool& pool) { return pool.account().paused() > pool.account().limit(); }

}  // namespace

Status Pauses::Pause(Pool& pool, PauseMode mode) {
  constexpr std::string_view kDoing = "pausing";
  if (pool.location() != pool.device()) return {};  // It has nothing on the device.
  if (pool.options().backing != Backing::kMapped) {
    return WhileDoing(
        kDoing, pool,
        {Code::kNotSupported, "only device memory with backing=mapped can be paused"});
  }
  const Guard guard(pool.pause_mutex());
  if (pool.is_shut()) return {};
  const std::optional<Graphs::Permit> permit = state_.graphs.TryPermit(pool.users());
  if (!permit) return WhileDoing(kDoing, pool, CaptureInTheWay());

  pool.Shut();
  bool is_paused = false;
  const auto finish = [&](Pool* shut) { is_paused ? NoteChange(*shut) : OpenIfRunning(*shut); };
  const std::unique_ptr<Pool, decltype(finish)> even_if_it_throws(&pool, finish);
  Publish();
  const Status status = PauseWhileShut(pool, mode);
  is_paused = status.ok();
  return WhileDoing(kDoing, pool, status);
}

Status Pauses::PauseWhileShut(Pool& pool, PauseMode mode) {
  if (const std::optional<Range> block = pool.caches().AnyExported()) {
    const Range bytes =
        BlockAround(state_, block->start).value_or(LiveBlock{.bytes = *block}).bytes;
    return {Code::kNotPermitted,
            fmt::format("the block of {} at {:#x} was exported, and another process would be left "
                        "with its old pages; free it first",
                        FormatSize(bytes.size), bytes.start.value())};
  }
  TARN_RETURN_IF_ERROR(callers_.AdmitActive(pool.users()));
  TARN_TRY(stream, StreamFor(pool));
  TARN_RETURN_IF_ERROR(state_.contexts.Synchronize(pool.users()));

  const Duration start = state_.driver.Now();
  state_.graphs.ReleaseGone();
  TARN_RETURN_IF_ERROR(pool.Release(Bytes(), Blocking::kAllowed).status());
  state_.guards.Disarm(pool.traits().id);
  const auto pause = [&] {
    return pool.PausePages(mode, *stream, state_.pools.HostLimitLeft(pool.device()));
  };
  Status status = pause();
  if (status.code() == Code::kOutOfMemory && !pool.account().paused() && ReleaseIdleBuffers(pool)) {
    status = pause();
  }
  TARN_RETURN_IF_ERROR(std::move(status));
  const PoolStats stats = pool.Stats();
  state_.observer.OnPause({pool.traits().id, false, stats.paused, stats.host_copy,
                           stats.host_buffers, state_.driver.Now() - start});
  return {};
}

Status Pauses::Resume(Pool& pool) { return WhileDoing("resuming", pool, ResumeOrExplain(pool)); }

// It holds no lock while it calls the handlers, which may well pause another pool.
Status Pauses::ResumeOrExplain(Pool& pool) {
  if (const Guard guard(pool.pause_mutex()); !pool.is_shut()) return {};
  TARN_TRY(stream, StreamFor(pool));
  // The pages of blocks that were freed meanwhile need not come back.
  TARN_TRY(backlog, trims_.Release(pool, Bytes(), false));
  if (backlog->in_flight()) TARN_RETURN_IF_ERROR(trims_.Trim(pool, Bytes()));

  for (int attempt = 1;; ++attempt) {
    if (!IsOverLimit(pool)) TARN_RETURN_IF_ERROR(ReleaseIdlePages(pool, stream->context));
    TARN_TRY(resumed, TryResume(pool, *stream));
    if (*resumed) return {};
    if (!state_.handlers.WantRetry(pool.account().paused(), pool.device(), attempt)) break;
    state_.graphs.ReleaseGone();
    TARN_RETURN_IF_ERROR(trims_.Trim(pool, Bytes()));
  }
  const FailedRequest failure{.size = pool.account().paused(),
                              .device = pool.device(),
                              .headroom = pool.options().headroom,
                              .stopped_by_limit = IsOverLimit(pool),
                              .can_move = true};
  return {Code::kOutOfMemory,
          state_.observer.OnOutOfMemory(failure, MapMemory(state_, pool, stream->context))};
}

// False if the pages do not fit.
Result<bool> Pauses::TryResume(Pool& pool, const CopyStream& stream) {
  const Guard guard(pool.pause_mutex());
  if (!pool.is_shut()) return true;
  TARN_TRY(lack, Lack(pool, stream.context));
  if (*lack || IsOverLimit(pool)) return false;
  const Duration start = state_.driver.Now();
  const PoolStats stats = pool.Stats();
  Status status = pool.ResumePages(stream);
  if (status.code() == Code::kOutOfMemory) return false;
  TARN_RETURN_IF_ERROR(std::move(status));
  OpenIfRunning(pool);
  state_.observer.OnPause({pool.traits().id, true, stats.paused, stats.host_copy,
                           stats.host_buffers, state_.driver.Now() - start});
  return true;
}

// What the device lacks for the pool's pages. Asking also shows a sticky error for what it is.
Result<Bytes> Pauses::Lack(Pool& pool, const Context& context, Bytes margin) {
  Driver& driver = state_.driver;
  Bytes free;
  TARN_RETURN_IF_ERROR(driver.Check(driver.FreeMemory(context, free), "reading free memory"));
  // The driver may have used the room that overflow left for it, and a resume cannot overflow.
  const Options& options = pool.options();
  const Bytes headroom = options.headroom - HeadroomForOverflow(options, pool.capacity());
  return Excess(pool.account().paused() + margin, Excess(free, headroom));
}

// Takes from the device's other pools until `pool` fits: first what is idle now, and then what is
// worth a wait.
Status Pauses::ReleaseIdlePages(Pool& pool, const Context& context) {
  for (const bool waits : {false, true}) {
    for (const auto& other : state_.pools.Snapshot()) {
      if (other->location() != pool.location() || !other->reserved()) continue;
      TARN_TRY(lack, Lack(pool, context, kTuning.resume_margin));
      if (!*lack) return {};
      const Bytes keep = Excess(other->reserved(), *lack);
      TARN_RETURN_IF_ERROR(waits ? trims_.Trim(*other, keep)
                                 : trims_.Release(*other, keep, false).status());
    }
  }
  return {};
}

Result<bool> Pauses::Read(Range from, void* to) {
  const std::shared_ptr<Pool> pool = state_.pools.Containing(from.start);
  const Range block = BlockAround(state_, from.start).value_or(LiveBlock()).bytes;
  if (pool == nullptr || !block.Contains(from.start) || from.size > block.end() - from.start) {
    return Status(Code::kInvalidValue,
                  fmt::format("the {} at {:#x} do not lie in one of Tarn's live blocks",
                              FormatSize(from.size), from.start.value()));
  }
  Result<bool> read = pool->ReadPaused(from, to);
  if (!read.ok()) return WhileDoing("reading", *pool, read.status());
  return read;
}

Status Pauses::ReleaseHostBuffers(Pool& pool) {
  if (!pool.account().host_buffers()) return {};
  const std::optional<Graphs::Permit> permit = state_.graphs.TryPermit(Only(pool.device()));
  return WhileDoing("releasing the host buffers of", pool,
                    permit ? pool.ReleaseHostBuffers() : CaptureInTheWay());
}

// Those that the device's other pools keep for their next pause. Returns whether there were any.
bool Pauses::ReleaseIdleBuffers(const Pool& pool) {
  bool released = false;
  for (const auto& other : state_.pools.Snapshot()) {
    const Bytes before = other->account().host_buffers();
    if (other.get() == &pool || other->device() != pool.device() || !before) continue;
    (void)other->ReleaseHostBuffers();
    released |= other->account().host_buffers() < before;
  }
  return released;
}

Result<CopyStream> Pauses::StreamFor(Pool& pool) {
  const std::optional<Context> known = state_.contexts.AliveOn(pool.device());
  TARN_TRY(context, known ? Result(*known) : callers_.Primary(pool.device()));
  TARN_TRY(stream, state_.contexts.ServiceStream(*context));
  return CopyStream{*context, *stream};
}

void Pauses::OpenIfRunning(Pool& pool) {
  if (pool.TryOpen()) state_.guards.Rearm(pool.traits().id);
  NoteChange(pool);
}

void Pauses::NoteChange(Pool& pool) {
  Publish();
  tensors_.FollowPause(pool);
}

void Pauses::Publish() {
  const Guard guard(publishing_);
  std::vector<std::string> titles;
  bool any_default = false;
  for (const auto& pool : state_.pools.Snapshot()) {
    if (pool->account().paused()) titles.push_back(pool->Title());
    any_default |= pool->is_shut() && pool->traits().is_default;
  }
  defaults_serve_hits_.store(defaults_have_fast_path_ && !any_default);
  state_.driver.SetFaultHint(titles.empty() ? ""
                                            : fmt::format("work may have used the memory of {}, "
                                                          "which is paused",
                                                          fmt::join(titles, " or ")));
}

}  // namespace tarn
