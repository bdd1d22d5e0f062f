// Gives a pool's memory back to the driver for a while, and keeps its addresses.
#ifndef TARN_ALLOCATOR_POOL_CALLS_PAUSES_H_
#define TARN_ALLOCATOR_POOL_CALLS_PAUSES_H_

#include <atomic>

#include "allocator/pool/calls/callers.h"
#include "allocator/pool/calls/shared_state.h"
#include "allocator/pool/calls/tensors.h"
#include "allocator/pool/calls/trims.h"

namespace tarn {

// tarn/tarn.h has the contracts. Thread-safe.
class Pauses {
 public:
  // `defaults_serve_hits` is kept false while any default pool is shut.
  Pauses(SharedState& shared, Callers& callers, Trims& trims, Tensors& tensors,
         std::atomic<bool>& defaults_serve_hits)
      : state_(shared),
        callers_(callers),
        trims_(trims),
        tensors_(tensors),
        defaults_serve_hits_(defaults_serve_hits),
        defaults_have_fast_path_(defaults_serve_hits) {}
  ~Pauses() { state_.driver.SetFaultHint({}); }
  Pauses(const Pauses&) = delete;
  Pauses& operator=(const Pauses&) = delete;

  Status Pause(Pool& pool, PauseMode mode);
  Status Resume(Pool& pool);
  // False if the block is not paused.
  Result<bool> Read(Range from, void* to);
  Status ReleaseHostBuffers(Pool& pool);

  // Comes after any change to which pools are shut or paused.
  void Publish();

 private:
  Status PauseWhileShut(Pool& pool, PauseMode mode);
  Status ResumeOrExplain(Pool& pool);
  Result<bool> TryResume(Pool& pool, const CopyStream& stream);
  Result<Bytes> Lack(Pool& pool, const Context& context, Bytes margin = {});
  Status ReleaseIdlePages(Pool& pool, const Context& context);
  bool ReleaseIdleBuffers(const Pool& pool);
  Result<CopyStream> StreamFor(Pool& pool);
  void OpenIfRunning(Pool& pool);
  void NoteChange(Pool& pool);

  SharedState& state_;
  Callers& callers_;
  Trims& trims_;
  Tensors& tensors_;
  std::atomic<bool>& defaults_serve_hits_;
  const bool defaults_have_fast_path_;
  Mutex publishing_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_PAUSES_H_
