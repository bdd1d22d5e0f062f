#include "allocator/live/trimmer.h"

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

namespace tarn::live {
namespace {

using std::chrono::milliseconds;

// A neighbour that is about to fail waits half of this on average.
constexpr milliseconds kShortestPeriod(20);

// Pages go back up to three looks late.
milliseconds LookPeriod(Duration idle) {
  return std::clamp(std::chrono::duration_cast<milliseconds>(idle / 16), kShortestPeriod,
                    milliseconds(1000));
}

// Freeing plain memory waits for the device, and so does checking guard bytes.
bool CanTrim(const Pool& pool) {
  return pool.options().backing == Backing::kMapped && !pool.is_guarded();
}

Duration IdleTime(const Pool& pool) {
  const Duration option = pool.options().live.idle;
  return pool.is_overflow() ? std::min<Duration>(option, kTuning.overflow_idle) : option;
}

}  // namespace

Trimmer::Trimmer(Allocator& allocator, const std::string& folder)
    : allocator_(allocator), options_(allocator.options().live) {
  if (options_.share == SharePolicy::kOn) neighbours_.emplace(allocator, folder);
  ticker_.emplace(neighbours_ ? kShortestPeriod : LookPeriod(options_.idle), [this] {
    try {
      Pass();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next pass tries again.
    }
  });
}

Trimmer::~Trimmer() {
  ticker_->Stop();
  Stop({});
}

void Trimmer::Stop(milliseconds patience) {
  ticker_->StopWithin(patience);
  if (neighbours_) neighbours_->Withdraw();
}

void Trimmer::Pass() {
  Pools pools = allocator_.state().pools.Snapshot();
  std::erase_if(pools, [](const auto& pool) { return !CanTrim(*pool); });
  ReleaseIdle(pools);
  if (!neighbours_) return;
  std::erase_if(pools, [](const auto& pool) { return pool->location() == kHost; });
  std::set<DeviceUuid> gpus;
  for (const auto& pool : pools) gpus.insert(pool->device_uuid());
  neighbours_->Answer(gpus, [&](const DeviceUuid& gpu) { return ReleaseAll(pools, gpu); });
}

void Trimmer::ReleaseIdle(const Pools& pools) {
  const Duration now = std::chrono::steady_clock::now().time_since_epoch();
  if (now < next_look_) return;
  next_look_ = now + LookPeriod(options_.idle);
  std::map<PoolId, IdleRule> rules;
  for (const auto& pool : pools) {
    const Duration idle = IdleTime(*pool);
    if (idle == Duration::max()) continue;
    const PoolId id = pool->traits().id;
    IdleRule& rule = rules[id] = std::move(idle_rules_[id]);
    OnDeviceOf(*pool, [&] {
      if (const std::optional<Bytes> keep = rule.Look(*pool, now, idle)) {
        (void)pool->Release(*keep, Blocking::kForbidden);
      }
      if (options_.has_idle() && rule.wants_fence()) {
        (void)allocator_.state().fences.FenceEarly(pool->device());
      }
    });
  }
  idle_rules_ = std::move(rules);
}

bool Trimmer::ReleaseAll(const Pools& pools, const DeviceUuid& gpu) {
  bool more_will_come = false;
  for (const auto& pool : pools) {
    if (pool->device_uuid() != gpu) continue;
    OnDeviceOf(*pool, [&] {
      DeviceFences& fences = allocator_.state().fences;
      (void)fences.FenceEarly(pool->device());
      const Result<std::optional<ContextFence>> unfinished = fences.PollEarly(pool->device());
      const Result<Backlog> left = pool->Release(Bytes(), Blocking::kForbidden);
      more_will_come |= left.ok() && (left->fenced || (unfinished.ok() && *unfinished));
    });
  }
  return more_will_come;
}

// With no context current, the driver would start a primary one, even after a reset. Errors are
// left for the program's own calls to find.
void Trimmer::OnDeviceOf(Pool& pool, const std::function<void()>& action) {
  if (!pool.reserved() || pool.is_shut()) return;
  allocator_.Refresh();
  SharedState& state = allocator_.state();
  const std::optional<Context> context = state.contexts.AliveOn(pool.device());
  if (!context) return;
  (void)state.driver.WithContext(*context, [&] {
    if (state.fences.PollEarly(pool.device()).ok()) action();
    return Code::kOk;
  });
}

}  // namespace tarn::live
