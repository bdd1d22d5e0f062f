#include "allocator/pages/pauser.h"

#include <algorithm>
#include <string>
#include <utility>

#include "allocator/policy/tuning.h"

namespace tarn {
namespace {

constexpr Address kPastEveryPage(UINT64_MAX);

// In address order, with the neighbours in a region merged, so that one copy serves them.
std::vector<Range> RunsOf(std::vector<Extent> blocks) {
  std::ranges::sort(blocks, {}, [](const Extent& block) { return block.range.start; });
  std::vector<Range> runs;
  RegionId region{};
  for (const Extent& block : blocks) {
    if (std::exchange(region, block.region) == block.region && !runs.empty() &&
        block.range.start <= runs.back().end()) {
      runs.back().size = std::max(runs.back().size, block.range.end() - runs.back().start);
    } else {
      runs.push_back(block.range);
    }
  }
  return runs;
}

// Calls `copy` on the parts of `runs` from `start` to `end`, until it fails.
template <typename Copy>
Status CopyBetween(const std::vector<Range>& runs, Address start, Address end, Copy copy) {
  for (auto run = std::ranges::upper_bound(runs, start, {}, &Range::end);
       run != runs.end() && run->start < end; ++run) {
    const Address from = std::max(run->start, start);
    TARN_RETURN_IF_ERROR(copy(Range{from, std::min(run->end(), end) - from}));
  }
  return {};
}

// The address below which `runs` have `size` bytes.
Address AddressAfter(const std::vector<Range>& runs, Bytes size) {
  for (const Range& run : runs) {
    if (size < run.size) return run.start + size;
    size -= run.size;
  }
  return kPastEveryPage;
}

}  // namespace

Status Pauser::Pause(PauseMode mode, const std::vector<Extent>& blocks, const CopyStream& stream,
                     Bytes host_limit) {
  const Bytes pinned_before = copy_.buffers();
  const Result<Address> saved_below =
      Save(mode == PauseMode::kKeep ? RunsOf(blocks) : std::vector<Range>(), stream, host_limit);
  if (!saved_below.ok()) {
    copy_.Forget();
    if (Await(stream).ok()) (void)copy_.ReleaseUnused(pinned_before);
    return saved_below.status().Copy();
  }

  if (views_ != nullptr) views_->UnmapAll();
  store_.Vacate(*saved_below);
  Status copied = Await(stream);
  if (!copied.ok() && !copy_.empty()) {
    lost_ = {copied.code(), "its pause lost the contents: " + std::string(copied.message())};
  }
  store_.Vacate(kPastEveryPage);
  store_.set_paused(true);
  store_.UntiePages();
  for (const Extent& block : blocks) {
    if (ClassOf(block.region) == SizeClass::kLarge) JoinPagesIn(block.range);
  }
  return copied;
}

Status Pauser::Resume(const std::vector<Extent>& blocks, const CopyStream& stream) {
  if (!lost_.ok()) return lost_.Copy();
  Status status = Refill(copy_.empty() ? std::vector<Range>() : RunsOf(blocks), stream);
  if (status.ok() && views_ != nullptr) status = views_->MapAll();
  const bool has_views = status.ok() && views_ != nullptr;
  if (Status copied = Await(stream); status.ok()) status = std::move(copied);
  if (!status.ok()) {
    if (has_views) views_->UnmapAll();
    store_.Vacate(kPastEveryPage);
    return status;
  }
  store_.set_paused(false);
  copy_.Forget();
  return {};
}

Status Pauser::Read(Range from, void* to) const {
  if (!lost_.ok()) return lost_.Copy();
  Address next = Address::Of(to);
  for (const Range& home : views_ == nullptr ? std::vector{from} : views_->HomesOf(from)) {
    if (!copy_.Read(home, next.pointer())) {
      return {Code::kInvalidValue, "its pause dropped the contents"};
    }
    next = next + home.size;
  }
  return {};
}

// Queues all the copies, and returns the address below which they have finished.
Result<Address> Pauser::Save(const std::vector<Range>& runs, const CopyStream& stream,
                             Bytes host_limit) {
  Bytes size;
  for (const Range& run : runs) size += run.size;
  TARN_RETURN_IF_ERROR(copy_.Begin(size, host_limit));
  const Address tail =
      AddressAfter(runs, RoundUp(size - size / kTuning.copy_tail_divisor, kAlignment));
  const auto save = [&](Range range) { return copy_.Save(range, stream); };
  TARN_RETURN_IF_ERROR(CopyBetween(runs, Address(), tail, save));
  TARN_RETURN_IF_ERROR(Await(stream));
  TARN_RETURN_IF_ERROR(CopyBetween(runs, tail, kPastEveryPage, save));
  return tail;
}

// The device copies into some pages while the host makes the next.
Status Pauser::Refill(const std::vector<Range>& runs, const CopyStream& stream) {
  const auto restore = [&](Range range) { return copy_.Restore(range, stream); };
  for (Address next;;) {
    TARN_TRY(made, store_.Refill(next, runs.empty() ? SIZE_MAX : kTuning.pages_per_copy));
    if (!made->size) return {};
    next = made->end();
    TARN_RETURN_IF_ERROR(CopyBetween(runs, made->start, next, restore));
  }
}

// Pages are unmapped next, so it tries twice. A driver that refuses both has lost the device.
Status Pauser::Await(const CopyStream& stream) {
  if (driver_.SynchronizeStream(stream.handle) == Code::kOk) return {};
  return driver_.Check(driver_.SynchronizeStream(stream.handle), "waiting for copies");
}

// A view needs its pages to keep their bounds.
void Pauser::JoinPagesIn(Range block) {
  const Bytes largest = store_.reserved() / kTuning.joined_page_divisor;
  Range run;
  for (const Page& page : store_.table().Overlapping(block)) {
    const Range home = page.home;
    if (home.start < block.start || home.end() > block.end()) continue;
    if (views_ != nullptr && views_->Maps(home)) continue;
    if (home.start == run.end() && run.size + home.size <= largest) {
      run.size += home.size;
      store_.Join(run);
    } else {
      run = home;
    }
  }
}

}  // namespace tarn
