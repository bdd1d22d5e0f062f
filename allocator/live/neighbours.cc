#include "allocator/live/neighbours.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>
#include <vector>

#include "allocator/live/files/counters.h"

namespace tarn::live {
namespace {

// Neighbours that take the memory back as fast as they give it are asked no more often than this.
constexpr int kMostAttempts = 8;
constexpr std::chrono::milliseconds kAnswerPoll(2);

std::string Offered(const DeviceUuid& gpu) { return UuidText(gpu) + ".offered"; }
std::string Asked(const DeviceUuid& gpu) { return UuidText(gpu) + ".asked"; }

}  // namespace

Neighbours::Neighbours(Allocator& allocator, std::string folder)
    : allocator_(allocator), folder_(std::move(folder)) {
  allocator_.handlers().Add(AsHandler());
}

Neighbours::~Neighbours() { (void)allocator_.handlers().Remove(AsHandler()); }

void Neighbours::Answer(const std::set<DeviceUuid>& gpus,
                        const std::function<bool(const DeviceUuid&)>& release) {
  if (gpus.empty()) return;
  const Result<Folder> folder = Folder::Open(folder_, Folder::IfMissing::kMake);
  const Owner self = [&] {
    const Guard guard(mutex_);
    return owner_ ? *owner_ : owner_.emplace(Owner::ThisThread());
  }();
  const auto warn = [&](std::string_view why) {
    if (std::exchange(has_warned_, true)) return;
    (void)std::fputs(fmt::format("tarn: `share=on` cannot use {}: {}\n", folder_, why).c_str(),
                     stderr);
  };
  if (!folder.ok()) return warn(folder.status().message());

  for (const DeviceUuid& gpu : gpus) {
    const std::string offered = Folder::NameOf(self, Offered(gpu));
    const std::string asked = Folder::NameOf(self, Asked(gpu));
    if (folder->Has(asked)) {
      // A request goes stale if the neighbour dies while it waits.
      if (release(gpu) && folder->IsFresh(asked)) continue;
      folder->Rename(asked, offered);
    }
    if (!folder->Renew(offered) && !folder->Has(asked) && !folder->Create(offered)) {
      warn("no file can be made there");
    }
  }
}

void Neighbours::Withdraw() {
  const std::optional<Owner> self = owner();
  const Result<Folder> folder = Folder::Open(folder_, Folder::IfMissing::kFail);
  if (!self || !folder.ok()) return;
  for (const Folder::Entry& entry : folder->Sweep()) {
    if (entry.owner == self) folder->Remove(entry.name);
  }
}

OutOfMemoryHandler Neighbours::AsHandler() {
  const auto handle = [](size_t size, int device, int attempt, void* self) -> int {
    return device >= 0 &&
           static_cast<Neighbours*>(self)->MakeRoom(Bytes(size), DeviceId{device}, attempt);
  };
  return {handle, this};
}

bool Neighbours::MakeRoom(Bytes size, DeviceId device, int attempt) {
  SharedState& state = allocator_.state();
  const std::optional<Context> context = state.contexts.AliveOn(device);
  DeviceInfo info;
  if (attempt > kMostAttempts || Clock::now() < rests_until_.load() || !context ||
      state.driver.GetDeviceInfo(device, info) != Code::kOk || size > info.capacity) {
    return false;
  }
  Bytes headroom;
  for (const auto& pool : state.pools.Snapshot()) {
    if (pool->device() == device) headroom = std::max(headroom, pool->options().headroom);
  }
  const auto free = [&] {
    Bytes bytes;
    return state.driver.FreeMemory(*context, bytes) == Code::kOk ? bytes : Bytes();
  };
  const Bytes plenty = size + headroom + kTuning.largest_page;
  const Bytes before = free();
  // Either the room has only just come, or it is a limit that stops the request.
  if (before >= plenty) return attempt == 1;

  AskAndWait(info.uuid, [&] { return free() >= plenty; });
  if (free() > before) return true;
  // A pool that overflows goes on, and would otherwise wait again for each of its next blocks.
  if (allocator_.options().overflow) rests_until_.store(Clock::now() + kPatience);
  return false;
}

void Neighbours::AskAndWait(const DeviceUuid& gpu, const std::function<bool()>& has_room) {
  const Result<Folder> folder = Folder::Open(folder_, Folder::IfMissing::kFail);
  if (!folder.ok()) return;
  const std::string offered = Offered(gpu);
  const std::string asked = Asked(gpu);
  std::vector<Owner> awaited;
  for (const Folder::Entry& entry : folder->Sweep()) {
    if (entry.owner == owner() || entry.is_stopped) continue;
    if (entry.kind == offered) folder->Rename(entry.name, Folder::NameOf(entry.owner, asked));
    if (entry.kind == offered || entry.kind == asked) awaited.push_back(entry.owner);
  }
  const Clock::time_point deadline =
      Clock::now() + std::min<Duration>(kPatience, allocator_.options().timeout);
  while (!awaited.empty() && Clock::now() < deadline && !has_room()) {
    std::this_thread::sleep_for(kAnswerPoll);
    std::erase_if(awaited,
                  [&](const Owner& each) { return !folder->Has(Folder::NameOf(each, asked)); });
  }
  for (const Owner& each : awaited) {
    folder->Rename(Folder::NameOf(each, asked), Folder::NameOf(each, offered));
  }
}

std::optional<Owner> Neighbours::owner() {
  const Guard guard(mutex_);
  return owner_;
}

}  // namespace tarn::live
