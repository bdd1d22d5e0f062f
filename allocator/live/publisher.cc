#include "allocator/live/publisher.h"

#include <cmath>
#include <ctime>
#include <exception>
#include <utility>

#include "allocator/live/census.h"
#include "allocator/profile/identity.h"

namespace tarn::live {
namespace {

// A count is followed by a rest this many times as long, which only thousands of streams make
// longer than the period.
constexpr int kRestPerCount = 200;

std::chrono::nanoseconds ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Publisher::Publisher(Allocator& allocator, std::string folder, std::chrono::milliseconds period)
    : allocator_(allocator), folder_(std::move(folder)) {
  const Identity identity = Identity::OfThisProcess();
  counters_.process = {.rank = identity.rank.value_or(-1),
                       .command = ShortText<256>(identity.command)};
  ticker_.emplace(period, [this] {
    try {
      Publish();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the program goes on.
    }
  });
}

Publisher::~Publisher() {
  ticker_->Stop();
  Stop({});
}

void Publisher::Stop(std::chrono::milliseconds patience) {
  ticker_->StopWithin(patience);
  const Guard guard(mutex_);
  if (!owner_) return;
  if (const Result<Folder> folder = Folder::Open(folder_, Folder::IfMissing::kFail); folder.ok()) {
    folder->Remove(Folder::NameOf(*owner_, kCountersKind));
  }
}

std::vector<MemorySample> Publisher::Samples() {
  std::vector<MemorySample> samples;
  const Guard guard(mutex_);
  for (const auto& [device, trend] : trends_) {
    samples.insert(samples.end(), trend.samples().begin(), trend.samples().end());
  }
  return samples;
}

void Publisher::Publish() {
  if (Clock::now() >= rests_until_) {
    const std::chrono::nanoseconds before = ThreadTime();
    Count();
    rests_until_ = counted_at_ + (ThreadTime() - before) * kRestPerCount;
  }
  const Result<Folder> folder = Folder::Open(folder_, Folder::IfMissing::kMake);
  if (!folder.ok()) return;
  // Otherwise killed processes would fill the folder of a user who never looks.
  if (!std::exchange(has_swept_, true)) folder->Sweep();
  const Owner owner = [&] {
    const Guard guard(mutex_);
    return owner_ ? *owner_ : owner_.emplace(Owner::ThisThread());
  }();
  const std::string request = Folder::NameOf(owner, kTagsWantedKind);
  const bool wants_tags = folder->Has(request);
  if (wants_tags) CountTags(allocator_, counters_);
  const Status written = folder->Replace(Folder::NameOf(owner, kCountersKind), Encode(counters_));
  if (wants_tags && written.ok()) folder->Remove(request);
}

void Publisher::Count() {
  std::map<uint64_t, uint64_t> allocations_before;
  for (const PoolRow& pool : counters_.pools) allocations_before[pool.id] = pool.allocations;
  CountPoolsAndStreams(allocator_, counters_);
  const Clock::time_point now = Clock::now();
  const std::chrono::duration<double> elapsed = now - std::exchange(counted_at_, now);

  std::map<int64_t, MemorySample> readings;
  for (PoolRow& pool : counters_.pools) {
    const uint64_t made =
        pool.allocations - std::min(pool.allocations, allocations_before[pool.id]);
    pool.allocations_per_second = std::llround(static_cast<double>(made) / elapsed.count());
    if (pool.device == kPinned) continue;
    readings[pool.device].live += pool.live;
    readings[pool.device].reserved += pool.reserved;
  }
  const Guard guard(mutex_);
  for (const auto& [device, reading] : readings) trends_.try_emplace(device);
  for (auto& [device, trend] : trends_) {
    const MemorySample& reading = readings[device];
    trend.Add({now - start_, DeviceId{static_cast<int>(device)}, reading.live, reading.reserved});
  }
}

}  // namespace tarn::live
