// The waits for the device that the driver's frees make. None keeps a capture from beginning, or
// invalidates one.
#ifndef TARN_PRELOAD_SERVE_WAITS_H_
#define TARN_PRELOAD_SERVE_WAITS_H_

#include <cuda.h>

#include <optional>

#include "preload/serve/blocks.h"
#include "preload/serve/contexts.h"

namespace tarn::preload {

// A mark behind the work that a context has queued.
class Fence {
 public:
  // Requires that the context lives.
  explicit Fence(const Context& context);
  ~Fence();
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;

  // Nothing if a capture was in the way.
  std::optional<CUresult> recorded() const { return recorded_; }
  // Requires that it was recorded, and that no other thread ends the context meanwhile.
  CUresult Await();
  // The same for a context that may end, which ends the wait. It takes context_end_mutex.
  void AwaitOrEnd();

 private:
  CUresult Record();
  void Destroy();

  const Context& context_;
  CUevent event_ = nullptr;
  std::optional<CUresult> recorded_;
};

// Has the driver free a block of its own like this one, in the current context. So the result, the
// wait and the effect on captures are those of the real free, and the block is then out of use.
CUresult FreeDummy(const Block& block);

// Waits for the contexts that may be using the block, apart from the current one.
CUresult AwaitOtherUsers(const Block& block);

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_SERVE_WAITS_H_
