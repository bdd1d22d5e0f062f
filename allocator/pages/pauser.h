// Sends a pool's pages nowhere, and brings them back at the same addresses.
#ifndef TARN_ALLOCATOR_PAGES_PAUSER_H_
#define TARN_ALLOCATOR_PAGES_PAUSER_H_

#include <vector>

#include "allocator/pages/host_copy.h"
#include "allocator/pages/mapped_store.h"
#include "allocator/pages/views.h"

namespace tarn {

// As tarnPauseMode.
enum class PauseMode : uint8_t { kKeep, kDrop };

// `blocks` are the home addresses whose contents matter, in any order. No work but this class's own
// uses the pages, and each call waits for that. Not thread-safe.
class Pauser {
 public:
  // `views` may be null.
  Pauser(Driver& driver, MappedStore& store, Views* views)
      : driver_(driver), store_(store), views_(views), copy_(driver) {}

  bool is_paused() const { return store_.is_paused(); }
  HostCopy& copy() { return copy_; }

  // It pins at most `host_limit` more. A failure leaves no trace, unless the device was lost
  // midway.
  Status Pause(PauseMode mode, const std::vector<Extent>& blocks, const CopyStream& stream,
               Bytes host_limit);
  // A failure leaves no trace.
  Status Resume(const std::vector<Extent>& blocks, const CopyStream& stream);
  // While paused: copies part of a live block, given by the addresses that the program has.
  Status Read(Range from, void* to) const;

 private:
  Result<Address> Save(const std::vector<Range>& runs, const CopyStream& stream, Bytes host_limit);
  Status Refill(const std::vector<Range>& runs, const CopyStream& stream);
  Status Await(const CopyStream& stream);
  void JoinPagesIn(Range block);

  Driver& driver_;
  MappedStore& store_;
  Views* const views_;
  HostCopy copy_;
  Status lost_;  // Why the copy may be incomplete, if it may.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_PAUSER_H_
