// Everything behind the C API: the pools of every device, and their profile.
#ifndef TARN_ALLOCATOR_POOL_ALLOCATOR_H_
#define TARN_ALLOCATOR_POOL_ALLOCATOR_H_

#include <string_view>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/pool/options.h"
#include "allocator/profile/stats.h"

namespace tarn {

class Pool;

enum class Contents : uint8_t { kAny, kZero };

// Thread-safe. A null `pool` is the default pool of the stream's device, or of the current device
// where there is no stream.
class Allocator {
 public:
  // `driver` outlives the allocator. Nothing is asked of it until the first call.
  Allocator(Driver& driver, const Options& options);
  // Waits for queued work, and returns everything to the driver.
  ~Allocator();

  Result<Address> AllocateAsync(Bytes size, StreamHandle stream, Contents contents = Contents::kAny,
                                Pool* pool = nullptr);
  Status FreeAsync(Address block, StreamHandle stream);
  Status RecordStream(Address block, StreamHandle stream);

  // As tarnMalloc and tarnFree.
  Result<Address> Allocate(Bytes size, Pool* pool = nullptr);
  Status Free(Address block);

  // A null `pool` trims every pool, on every device, to `keep` bytes each.
  Status TrimTo(Bytes keep, Pool* pool = nullptr);

  Result<Pool*> DefaultPool(DeviceId device);
  Result<Pool*> CreatePool(DeviceId device, const Options& options);
  Status DestroyPool(Pool* pool);

  Result<PoolStats> Stats(Pool* pool = nullptr);
  Status ResetPeaks(Pool* pool = nullptr);
  std::vector<StreamStats> StatsByStream();

  // Ends the process if any structure is inconsistent. No other call may be in progress.
  void CheckInvariants();
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_ALLOCATOR_H_
