// The contents of a paused pool, in pinned buffers that are kept for the next pause.
#ifndef TARN_ALLOCATOR_PAGES_HOST_COPY_H_
#define TARN_ALLOCATOR_PAGES_HOST_COPY_H_

#include <map>
#include <vector>

#include "allocator/driver/driver.h"

namespace tarn {

// A stream of Tarn's own, on the pool's device.
struct CopyStream {
  Context context;
  StreamHandle handle{};
};

// It only queues copies. The caller waits for them before it releases buffers. Not thread-safe.
class HostCopy {
 public:
  explicit HostCopy(Driver& driver) : driver_(driver) {}
  ~HostCopy();
  HostCopy(const HostCopy&) = delete;
  HostCopy& operator=(const HostCopy&) = delete;

  Bytes buffers() const { return pinned_; }
  bool empty() const { return saved_.empty(); }

  // Starts a copy of `size`. It fails unless the buffers that it lacks fit in `limit` and the host.
  Status Begin(Bytes size, Bytes limit);
  // Pins buffers as it needs them.
  Status Save(Range range, const CopyStream& stream);
  // Leaves alone any part of `range` that was not saved.
  Status Restore(Range range, const CopyStream& stream);
  // Copies `range` to ordinary memory, once its copies have finished. False unless all was saved.
  bool Read(Range range, void* to) const;
  void Forget();

  // Frees the buffers that hold nothing, until at most `keep` bytes are pinned.
  Status ReleaseUnused(Bytes keep = {});

 private:
  struct Buffer {
    Range range;
    Context context;
  };

  // A part of the device's memory, and where it is on the host.
  struct Piece {
    Address home;
    Range on_host;
  };

  std::vector<Piece> PiecesOf(Range range) const;
  Status Pin(const Context& context);

  Driver& driver_;
  std::vector<Buffer> buffers_;
  Bytes pinned_;
  std::map<Address, Range> saved_;  // On the host, by the address on the device.
  size_t buffers_in_use_ = 0;
  Range unfilled_;  // Of the last buffer in use.
  Bytes planned_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_HOST_COPY_H_
