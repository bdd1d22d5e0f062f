// Everything behind the C API: the pools of every device, and their profile.
#ifndef TARN_ALLOCATOR_POOL_ALLOCATOR_H_
#define TARN_ALLOCATOR_POOL_ALLOCATOR_H_

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/pool/calls/allocations.h"
#include "allocator/pool/calls/callers.h"
#include "allocator/pool/calls/frees.h"
#include "allocator/pool/calls/inventory.h"
#include "allocator/pool/calls/pauses.h"
#include "allocator/pool/calls/shared_state.h"
#include "allocator/pool/calls/sharing.h"
#include "allocator/pool/calls/tensors.h"
#include "allocator/pool/calls/trims.h"
#include "allocator/pool/options.h"
#include "allocator/profile/profiler.h"
#include "allocator/profile/stats.h"

namespace tarn {

// A stream with the id that it has for as long as it exists.
struct KnownStream {
  // Set if all its captures are announced. No stream's own id has this bit.
  static constexpr uint64_t kPromised = uint64_t{1} << 63;

  StreamId id() const { return StreamId{marked_id & ~kPromised}; }

  StreamHandle handle{};
  uint64_t marked_id = 0;
};

inline StreamHandle HandleOf(StreamHandle stream) { return stream; }
inline StreamHandle HandleOf(KnownStream stream) { return stream.handle; }

// The fast paths are here, and the rest is in calls/. tarn/tarn.h has the contracts. Thread-safe.
// A null `pool` is the default pool of the stream's device, or of the current device where there
// is no stream.
class Allocator {
 public:
  // `driver` outlives the allocator. Nothing is asked of it until the first call.
  Allocator(Driver& driver, const Options& options);
  // Waits for queued work, and returns everything to the driver.
  ~Allocator();
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  // `Stream` is StreamHandle or KnownStream. Each of these is the two calls of its name below.
  template <typename Stream>
  Result<Address> AllocateAsync(Bytes size, Stream stream, Contents contents = Contents::kAny,
                                Pool* pool = nullptr, Word word = {}) {
    const Address block =
        contents == Contents::kAny ? AllocateIfHit(size, stream, pool, word) : Address();
    return block ? block : AllocateOtherwise(size, HandleOf(stream), contents, pool, word);
  }
  template <typename Stream>
  Status FreeAsync(Address block, Stream stream) {
    const auto fence = [&](Timeline& timeline) { timeline.Fence(HandleOf(stream)); };
    return FreeIfHit(block, stream, fence) ? Status() : FreeOtherwise(block, HandleOf(stream));
  }

  // These fail unless the stream's cache is all that the call needs, and the profiler is not
  // watching. `fence` is as for Shard::FreeInOrder.
  template <typename Stream>
  [[gnu::always_inline]] Address AllocateIfHit(Bytes size, Stream stream, Pool* pool, Word word) {
    if (profiler_.watching()) [[unlikely]]
      return {};
    return TryAllocate(size, stream, pool, {}, word).start;
  }
  template <typename Stream, typename Fence>
  [[gnu::always_inline]] bool FreeIfHit(Address block, Stream stream, Fence fence) {
    if (profiler_.watching()) [[unlikely]]
      return false;
    BlockInfo unused;
    return TryFree(block, stream, unused, fence);
  }
  // Whether they make no driver call of their own.
  bool Trusts(KnownStream stream) const {
    return (stream.marked_id & KnownStream::kPromised) != 0 && !state_.graphs.announced();
  }

  // These serve any call.
  Result<Address> AllocateOtherwise(Bytes size, StreamHandle stream, Contents contents, Pool* pool,
                                    Word word);
  Status FreeOtherwise(Address block, StreamHandle stream);

  Status FreeToOwner(Address block) { return FreeWithRule(block, Reuse::kAfterDeviceFence); }
  // As DropTensor with no event, for a tensor that needs no more than its cache.
  [[gnu::always_inline]] bool DropIfPlain(Address start) {
    if (profiler_.watching()) [[unlikely]]
      return false;
    bool is_plain = false;
    state_.shards.FindLive(start, [&](Shard& shard, Cache& cache,
                                      Cache::LiveEntry& entry) __attribute__((always_inline)) {
      // A note's last reference is not to go under this lock.
      const auto word = TensorWord::Of(entry.word());
      is_plain = Cache::IsTensor(entry) && !word.has_note && !word.holds_foreign &&
                 IsPlain(shard, cache, entry);
      if (is_plain) [[likely]]
        cache.Drop(&entry, shard.timeline());
    });
    return is_plain;
  }
  // As the calls in tarn/tensors.h. `tensor` is not foreign.
  Result<Address> AllocateTensor(Bytes size, StreamHandle stream, Pool& pool, const Note& note);
  bool DropTensor(const Tensor& tensor, Note note);
  Tensors& tensors() { return tensors_; }

  // As the calls in tarn/adapter.h. They make no driver call.
  std::optional<LiveBlock> BlockAt(Address start);
  std::optional<LiveBlock> BlockAround(Address address);
  bool SwapWord(Address start, Word from, Word to);
  std::vector<LiveBlock> BlocksWithWords(const Pool* pool);
  Status RecordStream(Address address, StreamHandle stream);

  // As tarnMalloc, tarnFree and tarnFreeHost.
  Result<Address> Allocate(Bytes size, Pool* pool = nullptr, Word word = {});
  Status Free(Address block) { return FreeNow(block, &Driver::FreePlain); }
  Status FreeHost(Address block) { return FreeNow(block, &Driver::FreeHost); }
  // As the calls in api/interposer_calls.h.
  Status FreeFenced(Address block) {
    return FreeNow(block, &Driver::FreePlain, Frees::Users::kAnyFenced);
  }
  Status FreeUnused(Address block) {
    return FreeNow(block, &Driver::FreePlain, Frees::Users::kNone);
  }
  Status Disown(Address block);
  Status ReleaseCache(Pool& pool);
  Status ReleaseExcess(Pool& pool) { return trims_.ReleaseExcess(pool); }
  // For a free after the driver has shut down.
  void Forget(Address block) { frees_.Forget(block); }

  // Gives back the memory of contexts that have ended, as any call that misses the cache would.
  void Refresh() { callers_.Refresh(); }

  // A null `pool` trims every pool, on every device, to `keep` bytes each.
  Status TrimTo(Bytes keep, Pool* pool = nullptr);
  // For a tool that reports overflow itself.
  void SilenceOverflow() { allocations_.SilenceOverflow(); }
  // For Tarn's own threads, in allocator/live.
  SharedState& state() { return state_; }
  Handlers& handlers() { return state_.handlers; }

  const Options& options() const { return options_; }
  Result<Pool*> DefaultPool(DeviceId device);
  // The current device's. An allocation from any device's goes to that of its own device.
  Result<Pool*> HostPool();
  Result<Pool*> AnyHostPool() { return state_.pools.Host(DeviceId{0}); }
  Result<Pool*> PoolOrDefault(Pool* pool);
  Result<Pool*> CreatePool(DeviceId device, const Options& options, std::string_view name = {}) {
    return state_.pools.Create(device, options, name);
  }
  Result<Pool*> CreateHostPool(const Options& options, std::string_view name = {}) {
    return state_.pools.CreateAnywhere(kHost, options, name);
  }
  Result<Pool*> FindPool(std::string_view name) { return state_.pools.Named(name); }
  Status DestroyPool(Pool* pool);
  Status EnableAccess(Pool* pool, DeviceId peer);
  // Also trims the pool to `limit`.
  Status SetLimit(Pool* pool, Bytes limit);
  Status Pause(Pool* pool, PauseMode mode);
  Status Resume(Pool* pool);
  Result<bool> ReadPaused(Range from, void* to) { return pauses_.Read(from, to); }
  Status ReleaseHostBuffers(Pool* pool);
  // Only the pool, if any, unless `address` is within the requested size of a live block.
  LiveBlock Find(Address address);

  Status UsePoolInCapture(StreamHandle capturing, Pool* pool);
  Status FenceDevice();
  void WillCapture() { state_.graphs.Announce(); }
  Status DidCapture();
  Graphs& graphs() { return state_.graphs; }

  Result<SharedBlock> Export(Address address);
  Result<Address> Import(const SharedBlock& shared);
  Status CloseImport(Address address);
  void StopSharing() { sharing_.StopServing(); }

  // Lets other streams and captures have what the stream has freed, once its work has finished.
  Status FenceStream(StreamHandle stream);
  // Fences the stream first.
  Status DestroyStream(StreamHandle stream);
  Status NameStream(StreamHandle stream, std::string_view name);
  Result<KnownStream> Identify(StreamHandle stream);
  Result<KnownStream> Promise(StreamHandle stream);
  // Nothing while the stream is capturing.
  Result<std::optional<StreamInCall>> Describe(StreamHandle stream);

  Profiler& profiler() { return profiler_; }
  Result<PoolStats> Stats(Pool* pool = nullptr);
  Status ResetPeaks(Pool* pool = nullptr);
  std::vector<StreamStats> StatsByStream();

  Status CheckGuards();
  std::string LeakReport();

  // Ends the process if any structure is inconsistent. No other call may be in progress.
  void CheckInvariants();

 private:
  // Whether a free to the block's owner involves nothing but its cache.
  [[gnu::always_inline]] static bool IsPlain(const Shard& shard, const Cache& cache,
                                             const Cache::LiveEntry& entry) {
    return !entry.annotated && shard.is_streams() && !cache.traits().is_guarded;
  }

  // The probable shard of a stream that is not capturing, or null.
  [[gnu::always_inline]] Shard* Guess(StreamHandle stream, StreamId& id) {
    StreamState state;
    if (driver_.Identify(stream, state) != Code::kOk || state.capturing) [[unlikely]]
      return nullptr;
    return state_.shards.Guess(id = state.id);
  }
  [[gnu::always_inline]] Shard* Guess(KnownStream stream, StreamId& id) {
    if (!Trusts(stream) && !driver_.IsRunning(stream.handle)) [[unlikely]]
      return nullptr;
    return state_.shards.Guess(id = stream.id());
  }
  template <typename Stream>
  [[gnu::always_inline]] BlockInfo TryAllocate(Bytes size, Stream stream, const Pool* pool,
                                               Label label, Word word) {
    if (!(pool != nullptr ? pool->has_fast_path()
                          : default_has_fast_path_.load(std::memory_order_relaxed))) [[unlikely]]
      return {};
    StreamId id{};
    Shard* const shard = Guess(stream, id);
    if (shard == nullptr) [[unlikely]]
      return {};
    const BlockInfo block = shard->TryAllocate(id, pool, size, label, word);
    if (block.start) [[likely]]
      state_.shards.NoteOwner(block.start, *shard);
    return block;
  }
  template <typename Stream, typename Fence>
  [[gnu::always_inline]] bool TryFree(Address block, Stream stream, BlockInfo& info, Fence fence) {
    StreamId id{};
    Shard* const shard = Guess(stream, id);
    return shard != nullptr && shard->FreeInOrder(id, block, info, fence);
  }

  // `start` is null unless the profiler is watching.
  Result<Address> AllocateSlowly(const Request& request, StreamHandle stream, Pool* pool,
                                 const CallStart* start);
  Status FreeSlowly(Address block, StreamHandle stream, const CallStart* start);
  Status FreeNow(Address block, Code (Driver::*free_foreign)(Address),
                 Frees::Users users = Frees::Users::kAny);
  Status FreeWithRule(Address block, Reuse reuse);
  Status ForeignResult(Code code, Address block);
  Result<Caller> Resolve(StreamHandle stream);
  Result<Context> CurrentContext();

  Driver& driver_;
  const Options options_;
  std::atomic<bool> default_has_fast_path_;
  Profiler profiler_;
  SharedState state_;
  Tensors tensors_;
  Callers callers_;
  Trims trims_;
  Frees frees_;
  Allocations allocations_;
  Sharing sharing_;
  Pauses pauses_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_ALLOCATOR_H_
