#include "tests/support/world/world.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace tarn::test_support {
namespace {

using Lines = std::vector<std::string>;

constexpr Bytes kAlignment(256);

int ResultsSoFar() {
  return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
}

}  // namespace

template <typename Call>
auto World::Guarded(Call call) {
  const Context before = sim_.ContextOf(kLegacyStream);
  auto result = call();
  EXPECT_TRUE(sim_.ContextOf(kLegacyStream) == before) << "The current context changed";
  return result;
}

World::World(const SimConfig& config, const Options& options, std::string title)
    : default_limit_(options.limit),
      results_at_start_(ResultsSoFar()),
      log_(std::move(title)),
      sim_(config),
      allocator_(std::in_place, sim_, options) {
  EXPECT_EQ(sim_.calls().Total(), 0U) << "The allocator used the driver before its first call";
}

World::~World() {
  CheckEvery(0);
  Check();
  sim_.calls().OnWait([this] { sim_.GoAll(); });
  const Guard guard(mutex_);
  Log("the test ends", {}, kHost);
  for (const auto& [start, block] : blocks_) {
    sim_.TakeBack(start);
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

Result<Range> World::TryAllocate(Bytes size, MaybeStream stream, Pool* pool, Contents contents) {
  Log("allocate", {Address(), size}, stream);
  Result<Address> start = Guarded([&] {
    return stream ? allocator_->AllocateAsync(size, *stream, contents, pool)
                  : allocator_->Allocate(size, pool);
  });
  if (start.ok()) {
    Log("  got", {*start, size}, stream);
    EXPECT_EQ(start->value() % kAlignment.count(), 0U);
    sim_.HandOut({*start, size}, stream);
  } else {
    Log("  failed", {}, stream);
  }

  if (pool == nullptr) pool = DefaultPoolOf(stream);
  {
    const Guard guard(mutex_);
    Account& account = accounts_[pool];
    if (start.ok()) {
      blocks_[*start] = {size, pool};
      account.live += size;
      account.allocated += RoundUp(size, kAlignment);
      ++account.allocations;
    } else if (start.status().code() == Code::kOutOfMemory) {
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

void World::Free(Range block, MaybeStream stream) {
  if (!block.start) return;
  Log("free", block, stream);
  {
    const Guard guard(mutex_);
    Account& account = accounts_.at(blocks_.at(block.start).pool);
    account.live -= block.size;
    account.allocated -= RoundUp(block.size, kAlignment);
    ++account.frees;
    blocks_.erase(block.start);
  }
  sim_.TakeBack(block.start);
  TARN_EXPECT_OK(Guarded([&] {
    return stream ? allocator_->FreeAsync(block.start, *stream) : allocator_->Free(block.start);
  }));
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
  TARN_EXPECT_OK(Guarded([&] { return allocator_->RecordStream(block.start + offset, stream); }));
  EndStep();
}

void World::Trim(Bytes keep, Pool* pool) {
  Log("trim to", {Address(), keep}, kHost);
  TARN_EXPECT_OK(Guarded([&] { return allocator_->TrimTo(keep, pool); }));
  EndStep();
}

Pool* World::CreatePool(const Options& options, DeviceId device) {
  Log("create a pool", {}, kHost);
  const Result<Pool*> pool = Guarded([&] { return allocator_->CreatePool(device, options); });
  TARN_EXPECT_OK(pool);
  if (!pool.ok()) return nullptr;
  {
    const Guard guard(mutex_);
    accounts_[*pool] = {.device = device, .limit = options.limit};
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

StreamHandle World::NewStream(StreamKind kind) {
  StreamHandle stream{};
  TARN_EXPECT_OK(sim_.CreateStream(kind, 0, stream));
  Log(kind == StreamKind::kBlocking ? "create, blocking" : "create, non-blocking", {}, stream);
  const Guard guard(mutex_);
  streams_.insert(stream);
  return stream;
}

void World::DestroyStream(StreamHandle stream) {
  Log("destroy", {}, stream);
  const Guard guard(mutex_);
  streams_.erase(stream);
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
  for (const auto& [pool, account] : accounts_) {
    const PoolStats stats = Stats(pool);
    CheckAccount(account, stats);
    reserved[account.device] += stats.reserved;
  }
  if (sim_.Resources().plain_allocations > 0) return;  // The test's own, in no pool.
  for (const auto& [device, size] : reserved) EXPECT_EQ(size, sim_.Used(device));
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
  accounts_.try_emplace(*pool, Account{.device = device, .limit = default_limit_});
  return *pool;
}

void World::CheckAccount(const Account& account, const PoolStats& stats) {
  EXPECT_EQ(stats.reserved, stats.allocated + stats.pending + stats.cached);
  EXPECT_LE(stats.pending, stats.reserved);  // The sum would hide a wrapped counter.
  EXPECT_LE(stats.cached, stats.reserved);
  EXPECT_LE(stats.reserved, stats.peak_reserved);
  EXPECT_LE(stats.peak_reserved, account.limit);
  EXPECT_EQ(stats.allocated, account.allocated);
  EXPECT_EQ(stats.calls.live, account.live);
  EXPECT_EQ(stats.calls.allocations, account.allocations);
  EXPECT_EQ(stats.calls.frees, account.frees);
  EXPECT_EQ(stats.failed_allocations, account.failures);
}

bool World::Failed() const { return ResultsSoFar() > results_at_start_; }

}  // namespace tarn::test_support
