// An allocator on a simulated machine, checked after every step.
#ifndef TARN_TESTS_SUPPORT_WORLD_WORLD_H_
#define TARN_TESTS_SUPPORT_WORLD_WORLD_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "allocator/base/locks.h"
#include "allocator/driver/sim/sim_driver.h"
#include "allocator/pool/allocator.h"
#include "tests/support/printers.h"
#include "tests/support/world/step_log.h"

namespace tarn::test_support {

// A stream, or none for the calls that stand behind tarnMalloc and tarnFree.
using MaybeStream = std::optional<StreamHandle>;
inline constexpr MaybeStream kHost = std::nullopt;

// Each step tells the simulated device's oracle what happened, and fails the test unless:
//   - the oracle has no complaint, and the allocator's invariants hold;
//   - each pool's counters add up, match this class's own, and respect the pool's limit;
//   - the pools' reserved bytes are all that the devices have given out;
//   - the calling thread's current context is unchanged.
// The destructor frees what is left, and fails the test if the allocator leaks.
//
// Thread-safe while CheckEvery(0) is in force.
class World {
 public:
  // `title` heads the list of steps that a failure prints.
  World(const SimConfig& config, const Options& options, std::string title = "the test");
  ~World();

  SimDriver& sim() { return sim_; }
  Allocator& allocator() { return *allocator_; }
  PoolStats Stats(Pool* pool = nullptr);
  // Zero if the allocator has no row for the stream.
  StreamCounters CountersOf(StreamId stream);

  Result<Range> TryAllocate(Bytes size, MaybeStream stream, Pool* pool = nullptr,
                            Contents contents = Contents::kAny);
  // A failure fails the test, and gives an empty range that the other steps ignore.
  Range Allocate(Bytes size, MaybeStream stream, Pool* pool = nullptr,
                 Contents contents = Contents::kAny);
  void Free(Range block, MaybeStream stream);
  void FreeToOwner(Range block);
  void Drop(Range block);
  // Allocates, uses and frees on one stream. Returns where the block was.
  Range Cycle(Bytes size, StreamHandle stream, Pool* pool = nullptr);
  // Names the block by its byte at `offset`.
  void Record(Range block, StreamHandle stream, Bytes offset = {});
  void Trim(Bytes keep = {}, Pool* pool = nullptr);
  Pool* CreatePool(const Options& options, DeviceId device = {}, std::string_view name = {});
  Status DestroyPool(Pool* pool);
  Pool* HostPool();
  bool IsOnHost(Range block) { return allocator_->Find(block.start).is_on_host; }
  // No other thread may use the pool during these.
  Status Pause(Pool* pool, PauseMode mode = PauseMode::kKeep);
  Status Resume(Pool* pool);

  // Graphs that name one `shared` pool here may use each other's bytes.
  void BeginCapture(StreamHandle stream, Pool* shared = nullptr);
  // Allocations on this stream that name no pool come from `pool`, until the capture ends.
  void UsePoolInCapture(StreamHandle stream, Pool* pool);
  // Gives an executable, which is all that is left of the graph.
  GraphHandle EndCapture(StreamHandle stream);
  // Invalidates the capture, unless that has happened, and ends it.
  void FailCapture(StreamHandle stream);
  void Launch(GraphHandle executable, StreamHandle stream);
  void DestroyGraph(GraphHandle executable);

  // Of device 0. It takes every block, stream and graph, so the world must have no other device.
  void ResetDevice();
  // The `n`th driver call that the allocator makes from now on fails with `code`. From then on a
  // trim may fail, and so may a free or a declaration, which is then made again.
  void FailNth(uint64_t n, Code code);
  // Returns whether the failure was still to come.
  bool CancelFailure() { return calls_to_failure_.exchange(0) > 0; }

  StreamHandle NewStream(StreamKind kind);
  // Allocations and frees then name it as a promised stream. It is not a default one.
  void Promise(StreamHandle stream);
  void DestroyStream(StreamHandle stream);
  void Use(Range block, StreamHandle stream);
  void Order(StreamHandle earlier, StreamHandle later);
  StreamId Hold(StreamHandle stream);
  void Go(StreamHandle stream);
  void Synchronize(StreamHandle stream);
  // Records a step that went straight to sim() or allocator().
  void Note(const char* verb, MaybeStream stream = kHost);

  // Blocks are tensors, whose counts the allocator's invariants cover. After this, each has its
  // size for a word instead, and cannot be dropped.
  void AllocatePlainWords() { are_tensors_ = false; }

  // For a test that allocates and frees through allocator() itself.
  void CountNoCalls() { counts_calls_ = false; }

  // The full check takes time in proportion to the heap, and needs every other thread to be idle.
  void CheckEvery(uint64_t steps) { check_every_ = steps; }
  void Check();

 private:
  struct Account {
    DeviceId device{};
    Options options;
    bool pinned = false;
    bool paused = false;  // The oracle has then set its blocks aside.
    Bytes live;
    Bytes allocated;
    Bytes overflowed;  // In none of the other figures.
    uint64_t allocations = 0;
    uint64_t frees = 0;
    uint64_t failures = 0;
  };

  struct Block {
    Bytes size;
    Pool* pool;
    bool has_overflowed;
  };

  void Log(const char* verb, Range range, MaybeStream stream);
  // Runs a call into the allocator, which must leave the current context alone.
  template <typename Call>
  auto Guarded(Call call);
  // The same for a call that must succeed, if need be after injected failures.
  template <typename Call>
  void Insist(Call call);
  Word WordOf(Bytes size) const;
  void TakeBack(Range block);
  void SetPaused(Pool* pool, bool paused);
  std::optional<KnownStream> PromiseOf(MaybeStream stream);
  void EndStep();
  Pool* DefaultPoolOf(MaybeStream stream);
  void CheckAccount(const Account& account, const PoolStats& stats) const;
  void CheckReserved(const std::map<DeviceId, Bytes>& reserved, Bytes pinned) TARN_REQUIRES(mutex_);
  // Whether the test has failed since construction. One failure makes later checks only noise.
  bool Failed() const;

  const Options options_;
  const bool can_map_;
  const int results_at_start_;
  bool are_tensors_ = true;
  StepLog log_;
  SimDriver sim_;
  std::optional<Allocator> allocator_;
  std::atomic<uint64_t> check_every_{1};
  std::atomic<uint64_t> steps_{0};
  std::atomic<int64_t> calls_to_failure_{0};
  std::atomic<Code> failure_{Code::kOk};
  std::atomic<bool> counts_calls_{true};  // Failures and resets leave the totals open.

  Mutex mutex_;
  std::map<Pool*, Account> accounts_ TARN_GUARDED_BY(mutex_);
  std::map<Address, Block> blocks_ TARN_GUARDED_BY(mutex_);
  std::set<StreamHandle> streams_ TARN_GUARDED_BY(mutex_);
  std::map<StreamHandle, KnownStream> promises_ TARN_GUARDED_BY(mutex_);
  std::set<GraphHandle> graphs_ TARN_GUARDED_BY(mutex_);
  std::map<StreamHandle, Pool*> capture_pools_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_SUPPORT_WORLD_WORLD_H_
