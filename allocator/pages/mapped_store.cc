#include "allocator/pages/mapped_store.h"

#include <algorithm>

#include "allocator/driver/retry_once.h"
#include "allocator/pages/host_share.h"

namespace tarn {
namespace {

// Whether one driver call can serve `next` with the `run` that begins with `first`.
bool Continues(Range run, const Page& first, const Page& next) {
  return next.home.start == run.end() && next.region == first.region;
}

}  // namespace

MappedStore::~MappedStore() {
  Vacate(Address(UINT64_MAX));
  for (const auto& [region, range] : table_.regions()) ReleaseAddresses(range);
}

bool MappedStore::WorksOnHost(Driver& driver, DeviceId device, const DeviceInfo& info) {
  if (!info.can_map) return false;
  MappedStore trial(driver, device, Place::kHost, {info.granularity, info.granularity});
  const GrowthPlan page{
      .size = info.granularity, .page_size = info.granularity, .tied_size = info.granularity};
  const Result<Extent> grown = trial.Grow(page, page.size, {});
  return grown.ok() && grown->range.size;
}

Result<Extent> MappedStore::Grow(const GrowthPlan& plan, Bytes /*exact*/,
                                 const Context& /*context*/) {
  TARN_TRY(found, plan.place ? Result(plan.place) : FindGap(plan.size, plan.size_class));
  const std::optional<Growth>& place = *found;
  if (!place) return Extent();

  std::vector<Page> pages;
  Range grown{place->range.start, Bytes()};
  Code code = Code::kOk;
  for (Bytes page_size = plan.page_size; grown.size < plan.size;) {
    const Bytes into_run(grown.size.count() % plan.tied_size.count());
    const Range home{grown.end(),
                     std::min({page_size, plan.tied_size - into_run, plan.size - grown.size})};
    PageHandle page{};
    code = Create(home.size, page);
    if (code == Code::kOutOfMemory && home.size > granularity_) {
      page_size = RoundUp(home.size / 2, granularity_);
      continue;
    }
    if (code != Code::kOk) break;
    code = driver_.Map(home, page);
    if (code != Code::kOk) {
      UndoCreate(page);
      break;
    }
    pages.push_back(
        {home, place->region, static_cast<uint64_t>(page), static_cast<bool>(into_run)});
    grown.size += home.size;
  }

  if (grown.size && (code == Code::kOk || code == Code::kOutOfMemory)) code = GrantAll(grown);
  if (code != Code::kOk) {
    if (grown.size) UndoMap(grown);
    for (const Page& page : pages) UndoCreate(PageHandle{page.handle});
    if (code == Code::kOutOfMemory) return Extent();
    return driver_.Check(code, "growing the pool");
  }
  for (const Page& page : pages) table_.Insert(page);
  return Extent{grown, place->region};
}

Status MappedStore::Release(const Page& page) {
  TARN_RETURN_IF_ERROR(Unmap(page.home));
  if (!is_paused_) UndoCreate(PageHandle{page.handle});
  table_.Erase(page.home.start);
  return {};
}

Status MappedStore::EnableAccess(const Context& peer) {
  for (const auto& [start, page] : table_.pages()) {
    TARN_RETURN_IF_ERROR(GrantAccess(page.home, peer.device));
  }
  if (std::ranges::count(devices_, peer.device) == 0) devices_.push_back(peer.device);
  return {};
}

Result<Range> MappedStore::MapAgain(std::span<const Page> pages, Bytes reserved) {
  Range range{Address(), reserved};
  TARN_RETURN_IF_ERROR(
      driver_.Check(driver_.ReserveAddresses(range.size, range.start), "reserving addresses"));
  Result<Range> mapped = MapAt(range.start, pages);
  if (!mapped.ok()) ReleaseAddresses(range);
  return mapped;
}

Result<Range> MappedStore::MapAt(Address start, std::span<const Page> pages) {
  Range mapped{start, Bytes()};
  Code code = Code::kOk;
  for (const Page& page : pages) {
    code = driver_.Map({mapped.end(), page.home.size}, PageHandle{page.handle});
    if (code != Code::kOk) break;
    mapped.size += page.home.size;
  }
  if (code == Code::kOk) code = GrantAll(mapped);
  if (code == Code::kOk) return mapped;
  if (mapped.size) UndoMap(mapped);
  return driver_.Check(code, "moving pages");
}

Status MappedStore::GrantAccess(Range range, DeviceId device) {
  if (is_paused_) return {};
  return driver_.Check(driver_.GrantAccess(range, device), "granting access");
}

Status MappedStore::Unmap(Range range) {
  if (is_paused_) return {};
  return driver_.Check(driver_.Unmap(range), "unmapping pages");
}

void MappedStore::ReleaseAddresses(Range range) {
  RetryOnce([&] { return driver_.ReleaseAddresses(range); });
}

void MappedStore::Vacate(Address end) {
  const auto last = table_.pages().end();
  const auto goes = [&](const Page& page) { return page.handle != 0 && page.home.end() <= end; };
  for (auto next = table_.pages().begin(); next != last;) {
    if (!goes(next->second)) {
      ++next;
      continue;
    }
    auto page = next;
    Range run{page->first, Bytes()};
    for (; next != last && goes(next->second) && Continues(run, page->second, next->second);
         ++next) {
      run.size += next->second.home.size;
    }
    UndoMap(run);
    for (; page != next; ++page) {
      UndoCreate(PageHandle{page->second.handle});
      table_.SetHandle(page->first, 0);
    }
  }
}

Result<Range> MappedStore::Refill(Address start, size_t most) {
  constexpr std::string_view kDoing = "making pages again";
  const auto first = table_.pages().lower_bound(start);
  if (first == table_.pages().end()) return Range();
  Range run{first->first, Bytes()};
  for (auto next = first;
       next != table_.pages().end() && most > 0 && Continues(run, first->second, next->second);
       ++next, --most) {
    const Range home = next->second.home;
    PageHandle page{};
    TARN_RETURN_IF_ERROR(driver_.Check(Create(home.size, page), kDoing));
    Code code = driver_.Map(home, page);
    // The driver may have refused to unmap the old page.
    if (code != Code::kOk && driver_.Unmap(home) == Code::kOk) code = driver_.Map(home, page);
    if (code != Code::kOk) {
      UndoCreate(page);
      return driver_.Check(code, kDoing);
    }
    table_.SetHandle(home.start, static_cast<uint64_t>(page));
    run.size += home.size;
  }
  TARN_RETURN_IF_ERROR(driver_.Check(GrantAll(run), kDoing));
  return run;
}

// Nothing if the driver has no addresses left.
Result<std::optional<Growth>> MappedStore::FindGap(Bytes size, SizeClass size_class) {
  if (const std::optional<Growth> gap = PlanGrowth(table_, size, size_class)) return gap;
  // Large blocks get twice what the device holds, because trims leave gaps. Some devices refuse
  // that much. Smaller blocks lose little at the end of a region.
  const Bytes wanted = size_class == SizeClass::kLarge ? capacity_ * 2 : capacity_ / 16;
  Range region{Address(), std::max(size, RoundUp(wanted, granularity_))};
  for (;; region.size = std::max(size, RoundDown(region.size / 2, granularity_))) {
    const Code code = driver_.ReserveAddresses(region.size, region.start);
    if (code == Code::kOk) break;
    if (region.size > size) continue;
    if (code == Code::kOutOfMemory) return std::optional<Growth>();
    return driver_.Check(code, "reserving addresses");
  }
  table_.AddRegion(region, size_class);
  return PlanGrowth(table_, size, size_class);
}

// Other processes may be taking the host's memory too, and no call fails before it is gone.
Code MappedStore::Create(Bytes size, PageHandle& page) {
  if (place_ == Place::kDevice) return driver_.CreatePage(devices_.front(), size, page);
  if (size > SafeRoomToPin(driver_)) return Code::kOutOfMemory;
  return driver_.CreateHostPage(devices_.front(), size, page);
}

// The driver calls host pages host memory, so a library that asks may read them on the CPU.
Code MappedStore::GrantAll(Range range) {
  if (place_ == Place::kHost) {
    if (const Code code = driver_.GrantHostAccess(range); code != Code::kOk) return code;
  }
  for (const DeviceId device : devices_) {
    if (const Code code = driver_.GrantAccess(range, device); code != Code::kOk) return code;
  }
  return Code::kOk;
}

void MappedStore::UndoMap(Range range) {
  RetryOnce([&] { return driver_.Unmap(range); });
}

void MappedStore::UndoCreate(PageHandle page) {
  RetryOnce([&] { return driver_.ReleasePage(page); });
}

}  // namespace tarn
