#include "tests/support/world/world.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace tarn::test_support {
namespace {

using Lines = std::vector<std::string>;

constexpr Bytes kAlignment(512);

// Only the allocator's own calls are made to fail.
thread_local bool in_allocator = false;
thread_local uint64_t failures_injected = 0;

int ResultsSoFar() {
  return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
}

}  // namespace

template <typename Call>
auto World::Guarded(Call call) {
  const Context before = sim_.ContextOf(kLegacyStream);
  const bool nested = std::exchange(in_allocator, true);
  auto result = call();
  in_allocator = nested;
  EXPECT_TRUE(sim_.ContextOf(kLegacyStream) == before) << "The current context changed";
  return result;
}

template <typename Call>
void World::Insist(Call call) {
  for (;;) {
    const uint64_t before = failures_injected;
    const Status status = Guarded(call);
    if (!status.ok() && failures_injected != before) continue;
    TARN_EXPECT_OK(status);
    return;
  }
}

World::World(const SimConfig& config, const Options& options, std::string title)
    : options_(options),
      can_map_(config.can_map),
      results_at_start_(ResultsSoFar()),
      log_(std::move(title)),
      sim_(config),
      allocator_(std::in_place, sim_, options) {
  EXPECT_EQ(sim_.calls().Total(), 0U) << "The allocator used the driver before its first call";
  sim_.calls().FailIf([this](DriverCall /*call*/) {
    if (!in_allocator || calls_to_failure_ <= 0) return Code::kOk;
    if (--calls_to_failure_ != 0) return Code::kOk;
    ++failures_injected;
    return failure_.load();
  });
}

World::~World() {
  CancelFailure();
  CheckEvery(0);
  Check();
  sim_.calls().OnWait([this] { sim_.GoAll(); });
  const Guard guard(mutex_);
  Log("the test ends", {}, kHost);
  for (const GraphHandle graph : graphs_) sim_.DestroyGraph(graph);
  for (const auto& [start, block] : blocks_) {
    if (block.has_overflowed || !accounts_.at(block.pool).paused) sim_.TakeBack(start);
    TARN_EXPECT_OK(allocator_->Free(start));
  }
  // Streams go first, as in a program whose allocator is a static object.
  for (const StreamHandle stream : streams_) TARN_EXPECT_OK(sim_.DestroyStream(stream));
  allocator_.reset();
  if (!Failed()) {
    EXPECT_EQ(sim_.Violations(), Lines());
    EXPECT_EQ(sim_.Leaks(), Lines());
  }
  if (Failed()) log_.Print();
}

PoolStats World::Stats(Pool* pool) {
  const Result<PoolStats> stats = allocator_->Stats(pool);
  TARN_EXPECT_OK(stats);
  return stats.ok() ? *stats : PoolStats();
}

StreamCounters World::CountersOf(StreamId stream) {
  StreamCounters counters;
  for (const StreamStats& row : allocator_->StatsByStream()) {
    if (row.id == stream) counters += row.counters;
  }
  return counters;
}

Word World::WordOf(Bytes size) const {
  return are_tensors_ ? TensorWord{.site = static_cast<SiteId>(size.count())}.Pack()
                      : Word{size.count()};
}

Result<Range> World::TryAllocate(Bytes size, MaybeStream stream, Pool* pool, Contents contents) {
  Log("allocate", {Address(), size}, stream);
  Result<Address> start = Guarded([&] {
    const Word word = WordOf(size);
    const std::optional<KnownStream> known = PromiseOf(stream);
    return known    ? allocator_->AllocateAsync(size, *known, contents, pool, word)
           : stream ? allocator_->AllocateAsync(size, *stream, contents, pool, word)
                    : allocator_->Allocate(size, pool, word);
  });
  if (start.ok()) {
    Log("  got", {*start, size}, stream);
    EXPECT_EQ(start->value() % kAlignment.count(), 0U);
    using enum SimDriver::Pinned;
    const bool is_pinned_pool = pool != nullptr && pool->device() == tarn::kHost;
    sim_.HandOut({*start, size}, stream, is_pinned_pool ? kForTheCpu : kForTheDevice);
  } else {
    Log("  failed", {}, stream);
  }

  if (pool == nullptr && stream) {
    const Guard guard(mutex_);
    if (capture_pools_.contains(*stream)) pool = capture_pools_[*stream];
  }
  if (pool == nullptr) pool = DefaultPoolOf(stream);
  {
    const Guard guard(mutex_);
    Account& account = accounts_[pool];
    if (start.ok() && pool->overflow() != nullptr && pool->overflow()->Contains(*start)) {
      blocks_[*start] = {size, pool, true};
      account.overflowed += size;
    } else if (start.ok()) {
      blocks_[*start] = {size, pool, false};
      account.live += size;
      account.allocated += RoundUp(size, kAlignment);
      ++account.allocations;
    } else if (start.status().code() == Code::kOutOfMemory ||
               start.status().code() == Code::kTimeout) {
      ++account.failures;
    }
  }
  EndStep();
  if (!start.ok()) return std::move(start).status();
  return Range{*start, size};
}

Range World::Allocate(Bytes size, MaybeStream stream, Pool* pool, Contents contents) {
  const Result<Range> block = TryAllocate(size, stream, pool, contents);
  TARN_EXPECT_OK(block);
  return block.ok() ? *block : Range();
}

void World::TakeBack(Range block) {
  {
    const Guard guard(mutex_);
    const Block known = blocks_.extract(block.start).mapped();
    Account& account = accounts_.at(known.pool);
    if (known.has_overflowed) {
      account.overflowed -= block.size;
    } else {
      account.live -= block.size;
      account.allocated -= RoundUp(block.size, kAlignment);
      ++account.frees;
      if (account.paused) return;
    }
  }
  sim_.TakeBack(block.start);
}

void World::FreeToOwner(Range block) {
  if (!block.start) return;
  Log("free to the owner", block, kHost);
  TakeBack(block);
  Insist([&] { return allocator_->FreeToOwner(block.start); });
  EndStep();
}

void World::Drop(Range block) {
  if (!block.start) return;
  Log("drop", block, kHost);
  TakeBack(block);
  const Tensor tensor = allocator_->tensors().Find(block.start).value_or(Tensor());
  EXPECT_EQ((Range{tensor.start, tensor.size}), block);
  EXPECT_EQ(tensor.site, static_cast<SiteId>(block.size.count()));
  EXPECT_TRUE(Guarded(
      [&] { return allocator_->DropIfPlain(block.start) || allocator_->DropTensor(tensor, {}); }));
  EndStep();
}

void World::Free(Range block, MaybeStream stream) {
  if (!block.start) return;
  Log("free", block, stream);
  TakeBack(block);
  Insist([&] {
    if (const auto known = PromiseOf(stream)) return allocator_->FreeAsync(block.start, *known);
    return stream ? allocator_->FreeAsync(block.start, *stream) : allocator_->Free(block.start);
  });
  EndStep();
}

Range World::Cycle(Bytes size, StreamHandle stream, Pool* pool) {
  const Range block = Allocate(size, stream, pool);
  Use(block, stream);
  Free(block, stream);
  return block;
}

void World::Record(Range block, StreamHandle stream, Bytes offset) {
  if (!block.start) return;
  Log("record", block, stream);
  Insist([&] { return allocator_->RecordStream(block.start + offset, stream); });
  EndStep();
}

void World::Trim(Bytes keep, Pool* pool) {
  Log("trim to", {Address(), keep}, kHost);
  Insist([&] { return allocator_->TrimTo(keep, pool); });
  EndStep();
}

Pool* World::CreatePool(const Options& options, DeviceId device, std::string_view name) {
  Log("create a pool", {}, kHost);
  const Result<Pool*> pool = Guarded([&] { return allocator_->CreatePool(device, options, name); });
  TARN_EXPECT_OK(pool);
  if (!pool.ok()) return nullptr;
  {
    const Guard guard(mutex_);
    accounts_[*pool] = {.device = device, .options = options};
  }
  EndStep();
  return *pool;
}

Status World::DestroyPool(Pool* pool) {
  Log("destroy a pool", {}, kHost);
  Status status = Guarded([&] { return allocator_->DestroyPool(pool); });
  if (status.ok()) {
    const Guard guard(mutex_);
    accounts_.erase(pool);
  }
  EndStep();
  return status;
}

Pool* World::HostPool() {
  const Result<Pool*> pool = allocator_->HostPool();
  TARN_CHECK(pool.ok());
  Options options = options_;
  options.limit = options.host_limit;
  const Guard guard(mutex_);
  accounts_.try_emplace(*pool, Account{.options = options, .pinned = true});
  return *pool;
}

Status World::Pause(Pool* pool, PauseMode mode) {
  Log(mode == PauseMode::kKeep ? "pause, keeping" : "pause, dropping", {}, kHost);
  if (pool == nullptr) pool = DefaultPoolOf(kHost);
  SetPaused(pool, true);
  Status status = Guarded([&] { return allocator_->Pause(pool, mode); });
  SetPaused(pool, pool->is_shut());
  EndStep();
  return status;
}

Status World::Resume(Pool* pool) {
  Log("resume", {}, kHost);
  if (pool == nullptr) pool = DefaultPoolOf(kHost);
  Status status = Guarded([&] { return allocator_->Resume(pool); });
  EXPECT_EQ(pool->is_shut(), !status.ok());
  if (status.ok()) sim_.RebindGraphs();
  SetPaused(pool, pool->is_shut());
  EndStep();
  return status;
}

void World::SetPaused(Pool* pool, bool paused) {
  const Guard guard(mutex_);
  if (std::exchange(accounts_.at(pool).paused, paused) == paused) return;
  for (const auto& [start, block] : blocks_) {
    if (block.pool != pool || block.has_overflowed) continue;
    paused ? sim_.SetAside(start) : sim_.PutBack({start, block.size});
  }
}

void World::BeginCapture(StreamHandle stream, Pool* shared) {
  Log("begin a capture", {}, stream);
  TARN_EXPECT_OK(sim_.BeginCapture(stream, sim::Family{reinterpret_cast<uintptr_t>(shared)}));
}

void World::UsePoolInCapture(StreamHandle stream, Pool* pool) {
  if (pool == nullptr) pool = DefaultPoolOf(stream);
  Insist([&] { return allocator_->UsePoolInCapture(stream, pool); });
  const Guard guard(mutex_);
  capture_pools_[stream] = pool;
}

GraphHandle World::EndCapture(StreamHandle stream) {
  Log("end a capture", {}, stream);
  const Guard guard(mutex_);
  capture_pools_.erase(stream);
  GraphHandle graph{};
  TARN_EXPECT_OK(sim_.EndCapture(stream, graph)) << "The capture did not stay valid";
  const GraphHandle executable = sim_.Instantiate(graph);
  sim_.DestroyGraph(graph);
  graphs_.insert(executable);
  return executable;
}

void World::FailCapture(StreamHandle stream) {
  Log("fail a capture", {}, stream);
  sim_.InvalidateCapture(stream);
  EXPECT_EQ(sim_.EndCapture(stream), Code::kCaptureInvalidated);
  const Guard guard(mutex_);
  capture_pools_.erase(stream);
}

void World::Launch(GraphHandle executable, StreamHandle stream) {
  Log("launch a graph", {}, stream);
  sim_.Launch(executable, stream);
}

void World::DestroyGraph(GraphHandle executable) {
  Log("destroy a graph", {}, kHost);
  sim_.DestroyGraph(executable);
  const Guard guard(mutex_);
  graphs_.erase(executable);
}

void World::ResetDevice() {
  Log("reset the device", {}, kHost);
  counts_calls_ = false;
  const Guard guard(mutex_);
  for (const auto& [start, block] : std::exchange(blocks_, {})) {
    if (block.has_overflowed || !accounts_.at(block.pool).paused) sim_.TakeBack(start);
  }
  for (auto& [pool, account] : accounts_)
    account.live = account.allocated = account.overflowed = Bytes();
  streams_.clear();
  promises_.clear();
  graphs_.clear();
  sim_.ResetDevice();
}

void World::FailNth(uint64_t n, Code code) {
  counts_calls_ = false;
  failure_.store(code);
  calls_to_failure_ = static_cast<int64_t>(n);
}

StreamHandle World::NewStream(StreamKind kind) {
  StreamHandle stream{};
  TARN_EXPECT_OK(sim_.CreateStream(kind, 0, stream));
  Log(kind == StreamKind::kBlocking ? "create, blocking" : "create, non-blocking", {}, stream);
  const Guard guard(mutex_);
  streams_.insert(stream);
  return stream;
}

void World::Promise(StreamHandle stream) {
  const Result<KnownStream> known = allocator_->Promise(stream);
  TARN_ASSERT_OK(known);
  const Guard guard(mutex_);
  promises_[stream] = *known;
}

std::optional<KnownStream> World::PromiseOf(MaybeStream stream) {
  const Guard guard(mutex_);
  return stream && promises_.contains(*stream) ? std::optional(promises_[*stream]) : std::nullopt;
}

void World::DestroyStream(StreamHandle stream) {
  Log("destroy", {}, stream);
  const Guard guard(mutex_);
  streams_.erase(stream);
  promises_.erase(stream);
  TARN_EXPECT_OK(sim_.DestroyStream(stream));
}

void World::Use(Range block, StreamHandle stream) {
  Log("use", block, stream);
  sim_.Use(block, stream);
}

void World::Order(StreamHandle earlier, StreamHandle later) {
  if (earlier == later) return;
  Log("signal", {}, earlier);
  Log("  awaited", {}, later);
  sim_.Order(earlier, later);
}

StreamId World::Hold(StreamHandle stream) {
  Log("hold", {}, stream);
  return sim_.Hold(stream);
}

void World::Go(StreamHandle stream) {
  Log("go", {}, stream);
  sim_.Go(stream);
}

void World::Synchronize(StreamHandle stream) {
  Log("synchronise", {}, stream);
  TARN_EXPECT_OK(sim_.SynchronizeStream(stream));
}

void World::Note(const char* verb, MaybeStream stream) { Log(verb, {}, stream); }

void World::Check() {
  if (Failed()) return;
  allocator_->CheckInvariants();
  EXPECT_EQ(sim_.Violations(), Lines());

  const Guard guard(mutex_);
  std::map<DeviceId, Bytes> reserved;
  Bytes pinned;
  Bytes overflowed;
  Bytes most_overflowed;
  for (const auto& [pool, account] : accounts_) {
    const PoolStats stats = Stats(pool);
    CheckAccount(account, stats);
    const bool is_on_host = account.pinned || account.options.place != Place::kDevice;
    (is_on_host ? pinned : reserved[account.device]) += stats.reserved;
    pinned += stats.host_buffers + stats.overflow.reserved;
    overflowed +=
        account.options.place == Place::kOverflow ? stats.reserved : stats.overflow.reserved;
    most_overflowed = std::max(most_overflowed, account.options.overflow);
  }
  EXPECT_LE(overflowed, most_overflowed);
  CheckReserved(reserved, pinned);
}

void World::CheckReserved(const std::map<DeviceId, Bytes>& reserved, Bytes pinned) {
  bool any_plain = !can_map_ || pinned;
  for (const auto& [pool, account] : accounts_) {
    // The driver rounds these allocations up by its own rule.
    if (account.options.backing >= Backing::kSeparate) return;
    any_plain |= account.pinned || account.options.backing == Backing::kPlain;
  }
  if (!any_plain && sim_.Resources().plain_allocations > 0) return;  // The test's own, in no pool.
  for (const auto& [device, size] : reserved) EXPECT_EQ(size, sim_.Used(device));
  EXPECT_EQ(pinned, sim_.HostUsed());
}

void World::Log(const char* verb, Range range, MaybeStream stream) {
  log_.Add({verb, range, stream ? sim_.IdOf(*stream) : kNoStream});
}

void World::EndStep() {
  const uint64_t interval = check_every_;
  if (interval != 0 && ++steps_ % interval == 0) Check();
}

Pool* World::DefaultPoolOf(MaybeStream stream) {
  const DeviceId device = sim_.ContextOf(stream.value_or(kLegacyStream)).device;
  const Result<Pool*> pool = allocator_->DefaultPool(device);
  TARN_CHECK(pool.ok());
  const Guard guard(mutex_);
  accounts_.try_emplace(*pool, Account{.device = device, .options = options_});
  return *pool;
}

void World::CheckAccount(const Account& account, const PoolStats& stats) const {
  EXPECT_EQ(account.paused ? stats.reserved : stats.paused + stats.host_copy, Bytes());
  const Bytes all = stats.reserved + stats.paused;
  EXPECT_EQ(all, stats.allocated + stats.pending + stats.cached + stats.graphs);
  EXPECT_LE(stats.pending, all);  // The sum would hide a wrapped counter.
  EXPECT_LE(stats.cached, all);
  EXPECT_LE(stats.graphs, all);
  EXPECT_LE(stats.host_copy, stats.host_buffers);
  EXPECT_LE(stats.reserved, stats.peak_reserved);
  const Options& options = account.options;
  EXPECT_LE(stats.peak_reserved,
            options.place == Place::kDevice ? options.limit : options.host_limit);
  EXPECT_EQ(stats.overflow.live, account.overflowed);
  EXPECT_LE(stats.overflow.live, stats.overflow.reserved);
  EXPECT_LE(stats.overflow.peak_reserved, options.overflow);
  if (account.options.debug == DebugMode::kOn || account.options.backing == Backing::kWhole) {
    EXPECT_GE(stats.allocated, account.allocated);  // Guards and padding count too.
  } else if (account.options.backing != Backing::kSeparate) {
    EXPECT_EQ(stats.allocated, account.allocated);
  }
  EXPECT_EQ(stats.calls.live, account.live);
  if (!counts_calls_) return;
  EXPECT_EQ(stats.calls.allocations, account.allocations);
  EXPECT_EQ(stats.calls.frees, account.frees);
  EXPECT_EQ(stats.failed_allocations, account.failures);
}

bool World::Failed() const { return ResultsSoFar() > results_at_start_; }

}  // namespace tarn::test_support
