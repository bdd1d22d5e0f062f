#include "allocator/pool/pool.h"

#include <algorithm>
#include <bit>

namespace tarn {
namespace {

constexpr std::string_view kPolling = "checking for finished work";

}  // namespace

Pool::Pool(Driver& driver, Observer& observer, ShardTable& shards, const Identity& identity,
           const DeviceInfo& info, const Options& options)
    : driver_(driver),
      shards_(shards),
      options_(options),
      has_fast_path_(HasFastPath(options) && identity.device != kHost),
      name_(identity.name),
      info_(info),
      tag_{.pool = this,
           .id = identity.id,
           .device = identity.device,
           .is_default = identity.is_default,
           .keeps_large_blocks_whole = options.backing == Backing::kPlain,
           .never_splits = options.backing == Backing::kWhole,
           .is_guarded = options.debug == DebugMode::kOn,
           .shelves_from = has_fast_path_ ? options.crowd : SIZE_MAX,
           .counts_live = options.peak == PeakPolicy::kExact},
      pending_(tag_),
      exchange_(shards, tag_),
      meter_(observer, tag_, options.limit),
      supply_(std::make_unique<Supply>(driver, tag_, meter_, info_, options_)) {
  AddUser(device());
}

Pool::~Pool() { shards_.RemoveCaches(tag_); }

// The driver rounds an allocation of over 1 MiB up to 2 MiB anyway. Smaller ones come in eight
// sizes for each doubling.
Bytes Pool::SpanFor(Bytes size) const {
  if (options_.backing != Backing::kWhole) return RoundUp(size, kAlignment);
  const Bytes step = size > MiB(1) ? MiB(2) : Bytes(std::bit_floor(size.count()) / 8);
  return RoundUp(size, std::max(step, kAlignment));
}

// Blocks that are never split serve only their own sizes, so a program whose sizes vary would
// otherwise fill the device with them.
Bytes Pool::MostKept() {
  constexpr Bytes kAlwaysKept = MiB(256);
  if (options_.backing != Backing::kWhole) return Bytes::Max();
  return reserved() <= kAlwaysKept ? kAlwaysKept : kAlwaysKept + Stats().calls.peak_live * 2;
}

void Pool::Disown(Address page) {
  const Guard guard(mutex_);
  supply_->Disown(page);
}

Status Pool::EnableAccess(const Context& peer) {
  AddUser(peer.device);
  const Guard guard(mutex_);
  return supply_->EnableAccess(peer);
}

void Pool::SetLimit(Bytes limit) {
  const Guard guard(mutex_);
  meter_.SetLimit(limit);
  reserved_when_limited_ = reserved();
}

Result<Address> Pool::Serve(const Request& request, Shortage& shortage) {
  const bool reuses = options_.backing != Backing::kSeparate;
  const auto take = [&] { return reuses ? exchange_.Take(request, reserved()) : Address(); };
  TARN_RETURN_IF_ERROR(driver_.Check(pending_.Drain(), kPolling));
  // Each new stream empties some old ones' shards, which later streams can then take over.
  const auto is_new = [](Cache& own) { return own.counters().allocations == 0; };
  if (!shards_.are_few() && request.shard.WithCache(tag_, is_new)) {
    const Guard guard(mutex_);
    TARN_RETURN_IF_ERROR(
        driver_.Check(exchange_.Collect(&request.shard, Effort::kBounded, reserved()), kPolling));
  }
  if (const Address block = take()) return block;

  const Guard guard(mutex_);
  const Bytes span = request.order.span;
  // A count visits every stream, so many streams share one among many misses.
  if (++misses_since_count_ * ShardTable::kFew >= shards_.size()) {
    misses_since_count_ = 0;
    const Census census = exchange_.Count();
    supply_->NoteMiss(census, span);
    if (!tag_.counts_live) RaiseTo(tag_.peak_live, census.calls.live.count());
  }
  // Streams that keep taking small blocks from each other are better off with one each.
  const bool small = span <= std::max(MiB(16), reserved() / 64);
  const bool collect =
      request.shard.WithCache(tag_, [&](Cache& own) { return !small || own.MayCollect(); });

  const Bytes pending_before = pending_.bytes();
  for (const Effort effort : {Effort::kBounded, Effort::kFull}) {
    if (collect || effort == Effort::kFull) {
      TARN_RETURN_IF_ERROR(
          driver_.Check(exchange_.Collect(&request.shard, effort, reserved()), kPolling));
      // A large request goes on to choose among all free blocks, as a lone stream's would.
      const bool chooses = span >= Exchange::kShare && shards_.are_few();
      if (const Address block = chooses ? Address() : take()) return block;
    }
    if (effort == Effort::kBounded && exchange_.SparesSettled(request)) {
      Result<Address> block = supply_->Gather(request, settled());
      if (!block.ok() || *block) return block;
    }
    // Before a failure, so that what is left outside is only what waiting can bring.
    if (reuses || effort == Effort::kFull) exchange_.Absorb(request.shard, effort);
    Request placed = request;
    if (effort == Effort::kFull) placed.order.fit = std::max(placed.order.fit, Fit::kAnySize);
    Result<Address> block = supply_->Place(placed, effort, shortage.room);
    if (block.ok() && *block && exchange_.is_frugal()) exchange_.Reclaim(request.shard);
    if (!block.ok() || *block) return block;
  }
  // The queue first: what leaves it meanwhile is then counted twice, not missed.
  shortage.backlog = pending_.Survey();
  // Another thread may have delivered some to the requester since its search.
  shortage.backlog.fenced +=
      Excess(pending_before, shortage.backlog.in_flight() + shortage.backlog.graphs);
  shortage.backlog += exchange_.FreeOutside(request.shard);
  shortage.backlog.graphs += Bytes(parked_);
  request.shard.IfCache(tag_, [&](Cache& own) { shortage.own = own.cached(); });
  return Address();
}

Result<Backlog> Pool::Release(Bytes keep, Blocking blocking) {
  const Guard guard(mutex_);
  if (reserved() <= keep) return Backlog();
  TARN_RETURN_IF_ERROR(driver_.Check(pending_.Drain(), kPolling));
  TARN_RETURN_IF_ERROR(driver_.Check(exchange_.Collect(nullptr, Effort::kFull, {}), kPolling));
  TARN_TRY(held_back, supply_->Release(settled(), keep, blocking));
  Backlog backlog = pending_.Survey();
  backlog += exchange_.FreeOutside(settled());
  return backlog += {.unfenced = *held_back, .graphs = Bytes(parked_)};
}

void Pool::Confiscate(Shard& requester, Contexts& contexts) {
  const Guard guard(mutex_);
  exchange_.Confiscate(requester, contexts, pending_);
}

bool Pool::LoseWith(const Context& context, bool device_has_ended) {
  const Guard guard(mutex_);
  if (!supply_->LoseWith(context) && !(device_has_ended && context.device == device())) {
    return false;
  }
  pending_.Clear();
  shards_.RemoveCaches(tag_);
  tag_.live = 0;
  has_unzeroed_bytes_ = false;
  supply_ = std::make_unique<Supply>(driver_, tag_, meter_, info_, options_);
  return true;
}

bool Pool::Contains(Address address) {
  const Guard guard(mutex_);
  return supply_->Contains(address);
}

Address Pool::PageStart(Address address) {
  const Guard guard(mutex_);
  return supply_->store().table().Overlapping({address, Bytes(1)}).front().home.start;
}

// It takes no lock that is held over a driver call, apart from the queue's, and works after a
// sticky error.
PoolStats Pool::Stats() {
  (void)pending_.Drain();
  const Census census = exchange_.Count();
  const Backlog backlog = pending_.Survey();
  PoolStats stats;
  stats.reserved = reserved();
  stats.allocated = census.allocated;
  stats.pending = backlog.in_flight();
  stats.cached = census.cached;
  stats.graphs = census.graphs + backlog.graphs + Bytes(parked_);
  stats.peak_reserved = meter_.peak_reserved();
  stats.limit = meter_.limit();
  stats.calls = census.calls;
  if (!tag_.counts_live) RaiseTo(tag_.peak_live, census.calls.peak_live.count());
  stats.calls.peak_live = Bytes(tag_.peak_live);
  stats.failed_allocations = failed_allocations_;
  return stats;
}

void Pool::ResetPeaks() {
  const Guard guard(mutex_);
  meter_.ResetPeak();
  for (Shard& shard : shards_.all()) {
    shard.IfCache(tag_, [](Cache& cache) { cache.counters().peak_live = cache.counters().live; });
  }
  tag_.peak_live = exchange_.Count().calls.live.count();
}

void Pool::CheckInvariants() {
  const Guard guard(mutex_);
  supply_->store().table().CheckInvariants();
  std::vector<Range> ranges;
  for (Shard& shard : shards_.all()) {
    shard.IfCache(tag_, [&](Cache& cache) {
      cache.CheckInvariants();
      cache.Walk([&](const Block& block) {
        TARN_CHECK(&shard != &settled() || block.epoch == kSettled);
        ranges.push_back(block.range());
      });
    });
  }
  std::ranges::sort(ranges, {}, &Range::start);
  TARN_CHECK(std::ranges::adjacent_find(ranges, &Range::Overlaps) == ranges.end());
  const Census census = exchange_.Count();
  TARN_CHECK(reserved() == supply_->store().reserved());
  TARN_CHECK(reserved() <= std::max(meter_.limit(), reserved_when_limited_));
  TARN_CHECK(reserved() ==
             census.allocated + census.cached + census.graphs + pending_.bytes() + Bytes(parked_));
}

}  // namespace tarn
