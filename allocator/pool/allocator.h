// Everything behind the C API: the pools of every device, and their profile.
#ifndef TARN_ALLOCATOR_POOL_ALLOCATOR_H_
#define TARN_ALLOCATOR_POOL_ALLOCATOR_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/pool/contexts.h"
#include "allocator/pool/options.h"
#include "allocator/pool/pool_set.h"
#include "allocator/pool/recovery.h"
#include "allocator/pool/shard_table.h"
#include "allocator/profile/profiler.h"
#include "allocator/profile/stats.h"

namespace tarn {

enum class Contents : uint8_t { kAny, kZero };

// Thread-safe. A null `pool` is the default pool of the stream's device, or of the current device
// where there is no stream.
//
// allocating.cc and freeing.cc have the slow paths of their calls, and allocator.cc the rest.
class Allocator {
 public:
  // `driver` outlives the allocator. Nothing is asked of it until the first call.
  Allocator(Driver& driver, const Options& options);
  // Waits for queued work, and returns everything to the driver.
  ~Allocator();
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  Result<Address> AllocateAsync(Bytes size, StreamHandle stream, Contents contents = Contents::kAny,
                                Pool* pool = nullptr) {
    if (const Address block = TryAllocate(size, stream, contents, pool)) [[likely]]
      return block;
    return AllocateSlowly(size, stream, contents, pool);
  }
  Status FreeAsync(Address block, StreamHandle stream) {
    if (TryFree(block, stream)) [[likely]]
      return {};
    return FreeSlowly(block, stream);
  }
  Status RecordStream(Address address, StreamHandle stream);

  // As tarnMalloc and tarnFree.
  Result<Address> Allocate(Bytes size, Pool* pool = nullptr);
  Status Free(Address block);

  // A null `pool` trims every pool, on every device, to `keep` bytes each.
  Status TrimTo(Bytes keep, Pool* pool = nullptr);

  const Options& options() const { return options_; }
  Result<Pool*> DefaultPool(DeviceId device) { return pools_.Default(device); }
  Result<Pool*> PoolOrDefault(Pool* pool);
  Result<Pool*> CreatePool(DeviceId device, const Options& options) {
    return pools_.Create(device, options);
  }
  Status DestroyPool(Pool* pool);

  // Fences the stream's frees first.
  Status DestroyStream(StreamHandle stream);
  Status NameStream(StreamHandle stream, std::string_view name);

  void SetTiming(TimingLevel level) { timing_.store(level, std::memory_order_relaxed); }
  // The span is null while timing is off or the stream is capturing.
  Result<std::unique_ptr<Profiler::Span>> BeginOp(std::string_view name, StreamHandle stream);
  Status EndOp(std::unique_ptr<Profiler::Span> span);

  Result<PoolStats> Stats(Pool* pool = nullptr);
  Status ResetPeaks(Pool* pool = nullptr);
  std::vector<StreamStats> StatsByStream();
  std::vector<OpStats> StatsByOp() { return profiler_.Ops(); }

  // Ends the process if any structure is inconsistent. No other call may be in progress.
  void CheckInvariants();

 private:
  // The stream of the present call.
  struct Caller {
    StreamInCall stream;
    PinnedShard shard;  // Null while the stream is capturing.
  };

  bool timing() const { return timing_.load(std::memory_order_relaxed) != TimingLevel::kOff; }
  bool Zeroes(Contents contents, const Pool* pool) const {
    const Options& options = pool != nullptr ? pool->options() : options_;
    return contents == Contents::kZero || options.zero == ZeroPolicy::kAlways;
  }

  // The probable shard of a stream that is not capturing, or null.
  Shard* Guess(StreamHandle stream, StreamState& state) {
    if (timing() || driver_.Identify(stream, state) != Code::kOk || state.capturing) [[unlikely]] {
      return nullptr;
    }
    return shards_.Guess(state.id);
  }
  Address TryAllocate(Bytes size, StreamHandle stream, Contents contents, const Pool* pool) {
    StreamState state;
    Shard* const shard = Zeroes(contents, pool) ? nullptr : Guess(stream, state);
    return shard != nullptr ? shard->TryAllocate(state.id, pool, size) : Address();
  }
  bool TryFree(Address block, StreamHandle stream) {
    StreamState state;
    Shard* const shard = Guess(stream, state);
    return shard != nullptr && FreeInOrder(*shard, state.id, block, stream);
  }
  static bool FreeInOrder(Shard& shard, StreamId id, Address block, StreamHandle stream) {
    const Shard::Freed freed = shard.TryFree(id, block);
    if (freed == Shard::Freed::kYesAndPinnedForFence) PinnedShard(&shard)->timeline().Fence(stream);
    return freed != Shard::Freed::kNo;
  }

  Result<Caller> Resolve(StreamHandle stream);
  Result<Context> CurrentContext();

  Result<Address> AllocateSlowly(Bytes size, StreamHandle stream, Contents contents, Pool* pool);
  Result<Address> Serve(Pool& pool, const Request& request, StreamId id,
                        std::optional<StreamHandle> stream);
  Status Zero(const Caller& caller, Pool& pool, Range range);

  Status FreeSlowly(Address block, StreamHandle stream);
  Status FreeOnStream(const Caller& caller, Address block);
  Status FreeAfterDevice(Pool& pool, Shard& owner, Address block);
  Ticket FenceUse(Pool& pool, const StreamInCall& use);
  // Success if `address` is not Tarn's, and otherwise why it cannot be freed.
  Status CheckForeign(Address address);
  std::optional<Range> BlockAround(Address address);
  bool InAnyPool(Address address);

  Driver& driver_;
  const Options options_;
  std::atomic<TimingLevel> timing_;
  ShardTable shards_;
  Contexts contexts_;
  PoolSet pools_;
  Recovery recovery_;
  Profiler profiler_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_ALLOCATOR_H_
