// Debug mode: guard bytes around each block, and poison in each freed one.
#ifndef TARN_ALLOCATOR_POOL_CALLS_GUARDS_H_
#define TARN_ALLOCATOR_POOL_CALLS_GUARDS_H_

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/order/contexts.h"
#include "allocator/profile/observer.h"

namespace tarn {

// A guarded block's span is the front guard, the user's bytes, and the back guard, which starts at
// the first byte past them. Such spans are always settled memory, so guards are written and read
// at once, on Tarn's own stream. Thread-safe.
class Guards {
 public:
  static constexpr Bytes kFront = kAlignment;
  static constexpr Bytes kBoth = kFront + kAlignment;
  static constexpr uint8_t kPoison = 0xFF;  // A NaN in every floating-point type.

  Guards(Driver& driver, Observer& observer, Contexts& contexts)
      : driver_(driver), observer_(observer), contexts_(contexts) {}

  // `block` describes the user's bytes.
  Status Arm(const BlockInfo& block, const Context& context);

  // Where the span of the block that the user knows as `address` starts.
  Address SpanStart(Address address);

  // For a freed block that no work uses any more: checks it for the last time, and poisons it if
  // its stream has not.
  enum class Poisoned : uint8_t { kNo, kYes };
  void Retire(Address address, Poisoned poisoned);

  // Checks every block, and fails with all the damage that has been found since the last call.
  Status CheckAll();

  // For a pause: checks the pool's blocks, and then leaves them alone until Rearm.
  void Disarm(PoolId pool);
  void Rearm(PoolId pool);

  void Forget(PoolId pool);

 private:
  struct Record {
    BlockInfo block;
    Context context;
    bool is_armed = true;
  };

  Status Write(const Record& record);
  Status Inspect(const Record& record) TARN_REQUIRES(mutex_);

  Driver& driver_;
  Observer& observer_;
  Contexts& contexts_;
  std::atomic<bool> in_use_{false};
  Mutex mutex_;
  std::map<Address, Record> records_ TARN_GUARDED_BY(mutex_);
  std::vector<std::string> damage_ TARN_GUARDED_BY(mutex_);  // The first few reports.
  uint64_t damaged_ TARN_GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_GUARDS_H_
