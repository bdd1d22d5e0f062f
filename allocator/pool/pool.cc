#include "allocator/pool/pool.h"

#include <algorithm>
#include <bit>

namespace tarn {

Pool::Pool(Driver& driver, Observer& observer, ShardTable& shards, TensorCounts& tensors,
           const Identity& identity, const DeviceInfo& info, const Options& options)
    : driver_(driver),
      shards_(shards),
      options_(options),
      has_fast_path_(HasFastPath(options) && identity.device != kHost),
      serves_hits_(has_fast_path_),
      name_(identity.name),
      shown_name_(identity.overflow_of != nullptr ? "overflow of " + identity.overflow_of->Title()
                                                  : name_),
      info_(info),
      on_host_(identity.on_host),
      meter_(driver),
      traits_{.pool = this,
              .overflow_of = identity.overflow_of,
              .id = identity.id,
              .device = identity.device,
              .tensors = &tensors,
              .is_default = identity.is_default,
              .is_on_host = on_host_.has_value(),
              .keeps_large_blocks_whole = options.backing == Backing::kPlain,
              .never_splits = options.backing == Backing::kWhole,
              .is_guarded = options.debug == DebugMode::kOn,
              .is_shared_by_graphs = options.graphs == GraphPolicy::kShared,
              .always_fences = options.live.trims(),
              .shelves_from = has_fast_path_ ? options.crowd : SIZE_MAX,
              .counts_live = options.peak == PeakPolicy::kExact},
      caches_(shards, traits_),
      account_(observer, traits_, options.limit),
      misses_(driver, caches_, account_, options_) {
  AddUser(device());
  const Guard guard(mutex_);
  StartEmpty();
}

void Pool::StartEmpty() {
  pages_ = std::make_unique<Pages>(driver_, device(), on_host_, info_, options_.place,
                                   options_.backing, options_.moves);
  misses_.StartEmpty(*pages_);
  UpdateAccount();
}

void Pool::UpdateAccount() {
  const Bytes paused = pages_->is_paused() ? pages_->reserved() : Bytes();
  account_.SetReserved(pages_->reserved() - paused);
  if (Pauser* const pauser = pages_->pauser()) {
    account_.SetPaused(paused, pauser->copy().buffers(), !pauser->copy().empty());
  }
}

std::string Pool::Title() const {
  return name_.empty() ? "pool " + std::to_string(static_cast<uint32_t>(traits_.id))
                       : "pool '" + name_ + "'";
}

Pool::~Pool() { shards_.RemoveCaches(traits_); }

// The driver rounds an allocation of over 1 MiB up to 2 MiB anyway. Smaller ones come in eight
// sizes for each doubling.
Bytes Pool::SpanFor(Bytes size) const {
  if (options_.backing != Backing::kWhole) return RoundUp(size, kAlignment);
  const Bytes step = size > MiB(1) ? MiB(2) : Bytes(std::bit_floor(size.count()) / 8);
  return RoundUp(size, std::max(step, kAlignment));
}

Bytes Pool::MostKept() {
  const Bytes always = kTuning.always_kept_whole;
  if (options_.backing != Backing::kWhole) return Bytes::Max();
  return reserved() <= always ? always : always + Stats().calls.peak_live * 2;
}

void Pool::Disown(Address page) {
  const Guard guard(mutex_);
  pages_->store().Disown(page);
  account_.SetReserved(pages_->reserved());
}

Status Pool::EnableAccess(const Context& peer) {
  AddUser(peer.device);
  const Guard guard(mutex_);
  return pages_->EnableAccess(peer);
}

void Pool::ReserveForTensors() {
  const Guard guard(mutex_);
  account_.ReserveForTensors(pages_->is_paused() ? 0 : pages_->table().pages().size());
}

void Pool::SetLimit(Bytes limit) {
  const Guard guard(mutex_);
  account_.SetLimit(limit);
  reserved_when_limited_ = pages_->reserved();
}

Result<Address> Pool::Serve(const Requester& requester, const Request& request, Effort effort,
                            Shortage& shortage) {
  Result<Address> block = misses_.ServeFromSettled(requester.shard, request, effort);
  if (!block.ok() || *block) return block;
  const Guard guard(mutex_);
  if (is_shut()) return RefuseAsPaused();
  return misses_.Serve(requester, request, effort, shortage);
}

Result<Bytes> Pool::Room(const Context& context) {
  const Guard guard(mutex_);
  const Bytes under_limit = Excess(account_.limit(), reserved());
  TARN_TRY(available,
           pages_->Available(context, std::min(under_limit, capacity()) + options_.headroom));
  return std::min(under_limit, Excess(*available, options_.headroom));
}

Result<Backlog> Pool::Release(Bytes keep, Blocking blocking) {
  const Guard guard(mutex_);
  if (pages_->reserved() <= keep) return Backlog();
  TARN_RETURN_IF_ERROR(driver_.Check(pending().Drain(), kPolling));
  TARN_RETURN_IF_ERROR(driver_.Check(caches_.Collect(nullptr, Effort::kFull, {}), kPolling));
  TARN_TRY(held_back, ReleaseSettled(keep, blocking));
  return caches_.BacklogOf(settled()) += {.unfenced = *held_back};
}

// Returns the bytes that it would have released, had it been allowed to block.
Result<Bytes> Pool::ReleaseSettled(Bytes keep, Blocking blocking) {
  Pages& all = *pages_;
  const bool holds_back = all.store().release_waits() && blocking == Blocking::kForbidden;
  std::vector<Page> pages;
  Bytes size;
  all.store().UntiePages();
  settled().IfCache(traits_, [&](Cache& cache) {
    LargeBlocks free(cache.heap(), all.granularity());
    pages = PlanRelease(all.table(), free, Excess(all.reserved(), keep));
    std::vector<Range> homes;
    for (const Page& page : pages) size += homes.emplace_back(page.home).size;
    if (!holds_back) std::move(free).Remove(homes);
  });
  if (holds_back || pages.empty()) return size;

  const Duration start = driver_.Now();
  uint64_t released = 0;
  Status status;
  for (const Page& page : pages) {
    if (status.ok()) status = all.Release(page);
    released += status.ok() ? 1 : 0;
    const Extent kept{page.home, page.region};
    if (!status.ok()) settled().Adopt(traits_, {&kept, 1}, kSettled);
  }
  misses_.NoteReleased(released);
  UpdateAccount();
  if (!all.is_paused()) {
    account_.Book(PoolEvent::Kind::kPagesReleased, settled(), released, driver_.Now() - start);
  }
  TARN_RETURN_IF_ERROR(std::move(status));
  return Bytes();
}

bool Pool::LoseWith(const Context& context, bool device_has_ended) {
  const Guard guard(mutex_);
  if (!pages_->store().LoseWith(context) && !(device_has_ended && context.device == device())) {
    return false;
  }
  pending().Clear();
  shards_.RemoveCaches(traits_);
  traits_.live = 0;
  meter_.Remove(Bytes::Max());
  has_unzeroed_bytes_ = false;
  StartEmpty();
  return true;
}

bool Pool::Contains(Address address) {
  const Guard guard(mutex_);
  return pages_->Contains(address);
}

Address Pool::PageStart(Address address) {
  const Guard guard(mutex_);
  return pages_->table().Overlapping({address, Bytes(1)}).front().home.start;
}

// It takes no lock that is held over a driver call, apart from the queue's, and works after a
// sticky error.
PoolStats Pool::Stats() {
  (void)pending().Drain();
  const CacheTotals totals = caches_.Count();
  const Backlog backlog = pending().Survey();
  PoolStats stats;
  stats.reserved = reserved();
  stats.allocated = totals.allocated;
  stats.pending = backlog.in_flight();
  stats.cached = totals.cached;
  stats.graphs = totals.graphs + backlog.graphs;
  stats.peak_reserved = account_.peak_reserved();
  stats.limit = account_.limit();
  stats.calls = totals.calls;
  if (!traits_.counts_live) RaiseTo(traits_.peak_live, totals.calls.peak_live.count());
  stats.calls.peak_live = Bytes(traits_.peak_live);
  stats.failed_allocations = failed_allocations_;
  stats.paused = account_.paused();
  if (account_.has_host_copy()) stats.host_copy = totals.allocated + backlog.graphs;
  stats.host_buffers = account_.host_buffers();
  if (overflow_ != nullptr) {
    stats.overflow = overflow_->meter().Read();
    stats.overflow.reserved = overflow_->reserved();
    stats.overflow.peak_reserved = overflow_->account().peak_reserved();
    stats.overflow.limit = options_.overflow;
  }
  return stats;
}

void Pool::ResetPeaks() {
  const Guard guard(mutex_);
  account_.ResetPeak();
  meter_.ResetPeak();
  for (Shard& shard : shards_.all()) {
    shard.IfCache(traits_, [](Cache& cache) { cache.ResetPeak(); });
  }
  traits_.peak_live = caches_.Count().calls.live.count();
}

void Pool::CheckInvariants() {
  const Guard guard(mutex_);
  pages_->table().CheckInvariants();
  std::vector<Range> ranges;
  for (Shard& shard : shards_.all()) {
    shard.IfCache(traits_, [&](Cache& cache) {
      cache.CheckInvariants();
      cache.Walk([&](const Block& block) {
        TARN_CHECK(&shard != &settled() || block.epoch == kSettled);
        ranges.push_back(block.range());
      });
    });
  }
  std::ranges::sort(ranges, {}, &Range::start);
  TARN_CHECK(std::ranges::adjacent_find(ranges, &Range::Overlaps) == ranges.end());
  const CacheTotals totals = caches_.Count();
  TARN_CHECK(reserved_or_paused() == pages_->reserved());
  TARN_CHECK(is_shut() || !pages_->is_paused());
  TARN_CHECK(reserved() <= std::max(account_.limit(), reserved_when_limited_));
  TARN_CHECK(reserved_or_paused() ==
             totals.allocated + totals.cached + totals.graphs + pending().bytes());
}

}  // namespace tarn
