// The program's contexts. Each has two pools, whose blocks end with it as the driver's would.
#ifndef TARN_PRELOAD_SERVE_CONTEXTS_H_
#define TARN_PRELOAD_SERVE_CONTEXTS_H_

#include <cuda.h>
#include <tarn/common.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/base/stable_list.h"

namespace tarn::preload {

// Tarn fences every context of a device, so none may end during a call to it. This is shared for
// such calls, and exclusive while a context ends.
inline constinit std::shared_mutex context_end_mutex;

struct Context;

// They pass to a later context of the GPU: destroying them would restart a context that was reset.
struct ContextPools {
  CUdevice gpu;
  tarnPool_t device;
  tarnPool_t pinned;
  std::atomic<const Context*> owner{nullptr};
  std::atomic<bool> had_peers{false};  // Tarn's fences cover a peer's device for good.
};

struct Context {
  enum class Origin : uint8_t {
    kPrimary,
    kCreated,  // By cuCtxCreate.
    kOwn,      // Ours, to keep blocks from cuMemAllocAsync when the device has no other context.
    kOther,    // Such as a green context, whose wait would not cover all users of its memory.
  };

  CUcontext handle = nullptr;
  uint64_t id = 0;
  CUdevice device = 0;
  Origin origin = Origin::kOther;
  ContextPools* pools = nullptr;  // Null if the driver serves its allocations.
};

// All but the first two require that Tarn is serving. A Context stays readable for ever.
// Thread-safe.
class Contexts {
 public:
  void NoteCreated(CUcontext handle);
  void NoteDestroying(CUcontext handle);

  // These three require context_end_mutex. The first is null if the context is, or has ended.
  const Context* Register(CUcontext handle);
  // Any context may use a block without having allocated one, so a free must fence them all.
  // Tarn finds primary contexts by itself.
  void RegisterCreated();
  // Returns every living context, apart from green ones that never allocated.
  std::vector<const Context*> RegisterAll();

  // Whether the program may have a context other than this one.
  bool AnyBeside(const Context& context);
  // Those that Tarn knows, and that were alive at the last ForgetEnded.
  std::vector<const Context*> On(CUdevice device);
  // Null unless it is among those.
  const Context* Find(CUcontext handle);
  const Context* FindPrimary(CUdevice device);
  // These two take no lock. The first is null unless the pool is a living context's.
  const Context* OwnerOf(tarnPool_t pool) const;
  const StableList<ContextPools>& pools() const { return pools_; }

  // `user` has been given, or has lost, access to the memory of `owner`.
  void NotePeer(const Context& user, const Context& owner);
  void ForgetPeer(CUcontext user, CUcontext owner);
  std::vector<const Context*> PeersOf(const Context& owner);

  // Call the first before a context may end and the second after, owning context_end_mutex.
  void PrepareEnd(const Context& context);
  void ForgetEnded();

 private:
  const Context* Add(CUcontext handle, uint64_t id) TARN_REQUIRES(mutex_);
  ContextPools* UnownedPools(CUdevice device) TARN_REQUIRES(mutex_);
  std::vector<const Context*> KnownOn(CUdevice device) TARN_REQUIRES(mutex_);
  void ForgetEndedLocked() TARN_REQUIRES(mutex_);
  void FreeBlocksOf(const Context& ended) TARN_REQUIRES(mutex_);

  Mutex mutex_;
  std::deque<Context> all_ TARN_GUARDED_BY(mutex_);
  std::vector<const Context*> living_ TARN_GUARDED_BY(mutex_);
  std::set<CUcontext> created_ TARN_GUARDED_BY(mutex_);  // And not yet registered.
  std::atomic<bool> any_created_{false};                 // Spares a free the mutex.
  std::set<std::pair<const Context*, const Context*>> users_and_owners_ TARN_GUARDED_BY(mutex_);
  StableList<ContextPools> pools_;  // Grows under the mutex.
};

Contexts& TheContexts();

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_SERVE_CONTEXTS_H_
