// The thread that gives pages back under the options `idle`, `share` and `overflow`.
#ifndef TARN_ALLOCATOR_LIVE_TRIMMER_H_
#define TARN_ALLOCATOR_LIVE_TRIMMER_H_

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "allocator/live/idle_rule.h"
#include "allocator/live/neighbours.h"
#include "allocator/pool/allocator.h"
#include "allocator/profile/ticker.h"

namespace tarn::live {

// It cannot know what the program is doing. So it queries events, unmaps pages that those show to
// be out of use, and waits for no work. Its one context-wide call is that of tarnDeviceFence, for
// blocks that PyTorch or CuPy has dropped, and those two announce their captures. Thread-safe.
class Trimmer {
 public:
  Trimmer(Allocator& allocator, const std::string& folder);
  ~Trimmer();
  Trimmer(const Trimmer&) = delete;
  Trimmer& operator=(const Trimmer&) = delete;

  // These wait for a pass that is in progress. No other follows the first.
  void Stop(std::chrono::milliseconds patience);
  void AwaitPass(std::chrono::milliseconds patience) { ticker_->AwaitRun(patience); }

 private:
  using Pools = std::vector<std::shared_ptr<Pool>>;

  void Pass();
  void ReleaseIdle(const Pools& pools);
  // Returns whether more will come free by itself.
  bool ReleaseAll(const Pools& pools, const DeviceUuid& gpu);
  // Runs `action` with a context of the pool's device current, if there is one.
  void OnDeviceOf(Pool& pool, const std::function<void()>& action);

  Allocator& allocator_;
  const LiveOptions options_;
  std::optional<Neighbours> neighbours_;

  // Only the thread uses these.
  std::map<PoolId, IdleRule> idle_rules_;
  Duration next_look_{};

  std::optional<Ticker> ticker_;
};

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_TRIMMER_H_
