#include "allocator/pool/page_store.h"

#include <algorithm>
#include <utility>

namespace tarn {
namespace {

// For giving something back, where there is no step to roll back to. A driver that refuses twice
// has lost the device, and what it keeps is lost with it.
template <typename Call>
void Insist(Call call) {
  if (call() != Code::kOk) (void)call();
}

}  // namespace

// Counts a scope's time as the driver's.
class PageStore::Stopwatch {
 public:
  explicit Stopwatch(PageStore& store) : store_(store), start_(store.driver_.Now()) {}
  ~Stopwatch() { store_.counters_.driver_time += store_.driver_.Now() - start_; }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;

 private:
  PageStore& store_;
  Duration start_;
};

PageStore::PageStore(Driver& driver, DeviceId device, const DeviceInfo& info, Bytes limit)
    : driver_(driver), device_(device), info_(info), limit_(limit) {}

PageStore::~PageStore() {
  for (const auto& [start, page] : table_.pages()) {
    UndoMap(page.home);
    UndoCreate(PageHandle{page.handle});
  }
  for (const Range& region : table_.regions()) ReleaseAddresses(region);
}

Result<PageStore::Room> PageStore::RoomFor(Bytes wanted, const Context& context) {
  constexpr Duration kRecent = std::chrono::milliseconds(100);
  if (wanted * 4 >= device_free_ || driver_.Now() - device_free_read_at_ > kRecent) {
    const Stopwatch stopwatch(*this);
    TARN_RETURN_IF_ERROR(
        driver_.Check(driver_.FreeMemory(context, device_free_), "reading free memory"));
    device_free_read_at_ = driver_.Now();
  }
  const Bytes under_limit = Excess(limit_, reserved());
  return Room{RoundDown(std::min(under_limit, device_free_), granularity()), device_free_,
              under_limit <= device_free_};
}

Status PageStore::AddRegion(Bytes size) {
  const Stopwatch stopwatch(*this);
  // Twice what the pool can hold, because trims leave gaps. Some devices refuse that much.
  size = RoundUp(size, granularity());
  Bytes attempt = std::max(size, RoundUp(std::min(limit_, info_.capacity) * 2, granularity()));
  Address start;
  for (;; attempt = std::max(size, RoundDown(attempt / 2, granularity()))) {
    const Code code = driver_.ReserveAddresses(attempt, start);
    if (code == Code::kOk) break;
    if (attempt == size) return driver_.Check(code, "reserving addresses");
  }
  table_.AddRegion({start, attempt});
  return {};
}

Result<Extent> PageStore::Grow(const Growth& plan, Bytes page_size) {
  const Stopwatch stopwatch(*this);
  std::vector<Page> pages;
  Range grown{plan.range.start, Bytes()};
  Code code = Code::kOk;
  while (grown.size < plan.range.size) {
    const Range home{grown.end(), std::min(page_size, plan.range.size - grown.size)};
    PageHandle page{};
    code = driver_.CreatePage(device_, home.size, page);
    if (code == Code::kOutOfMemory && home.size > granularity()) {
      page_size = RoundUp(home.size / 2, granularity());
      continue;
    }
    if (code != Code::kOk) break;
    code = driver_.Map(home, page);
    if (code != Code::kOk) {
      UndoCreate(page);
      break;
    }
    pages.push_back({home, plan.region, static_cast<uint64_t>(page)});
    grown.size += home.size;
  }

  const bool ran_out = code == Code::kOutOfMemory;
  if (grown.size && (code == Code::kOk || ran_out)) code = driver_.GrantAccess(grown, device_);
  if (code != Code::kOk) {
    if (grown.size) UndoMap(grown);
    for (const Page& page : pages) UndoCreate(PageHandle{page.handle});
    device_free_ = Bytes();
    if (code == Code::kOutOfMemory) return Extent();
    return driver_.Check(code, "growing the pool");
  }
  for (const Page& page : pages) table_.Insert(page);
  counters_.created += pages.size();
  peak_reserved_ = std::max(peak_reserved_, reserved());
  device_free_ = ran_out ? Bytes() : Excess(device_free_, grown.size);
  return Extent{grown, plan.region};
}

Status PageStore::Release(const Page& page) {
  const Stopwatch stopwatch(*this);
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.Unmap(page.home), "unmapping a page"));
  UndoCreate(PageHandle{page.handle});
  table_.Erase(page.home.start);
  ++counters_.released;
  return {};
}

Result<Range> PageStore::MapAgain(std::span<const Page> pages) {
  const Stopwatch stopwatch(*this);
  Range range;
  for (const Page& page : pages) range.size += page.home.size;
  TARN_RETURN_IF_ERROR(
      driver_.Check(driver_.ReserveAddresses(range.size, range.start), "reserving addresses"));
  Range mapped{range.start, Bytes()};
  Code code = Code::kOk;
  for (const Page& page : pages) {
    code = driver_.Map({mapped.end(), page.home.size}, PageHandle{page.handle});
    if (code != Code::kOk) break;
    mapped.size += page.home.size;
  }
  if (code == Code::kOk) code = driver_.GrantAccess(range, device_);
  if (code != Code::kOk) {
    if (mapped.size) UndoMap(mapped);
    ReleaseAddresses(range);
    return driver_.Check(code, "moving pages");
  }
  counters_.moved += pages.size();
  return range;
}

Status PageStore::Unmap(Range range) {
  const Stopwatch stopwatch(*this);
  return driver_.Check(driver_.Unmap(range), "unmapping moved pages");
}

void PageStore::ReleaseAddresses(Range range) {
  Insist([&] { return driver_.ReleaseAddresses(range); });
}

void PageStore::UndoMap(Range range) {
  Insist([&] { return driver_.Unmap(range); });
}

void PageStore::UndoCreate(PageHandle page) {
  Insist([&] { return driver_.ReleasePage(page); });
}

}  // namespace tarn
