// Page moves: second mappings that make one block out of scattered idle pages.
#ifndef TARN_ALLOCATOR_PAGES_VIEWS_H_
#define TARN_ALLOCATOR_PAGES_VIEWS_H_

#include <atomic>
#include <list>
#include <optional>
#include <vector>

#include "allocator/heap/large_blocks.h"
#include "allocator/order/view_use.h"
#include "allocator/pages/mapped_store.h"
#include "allocator/policy/placement.h"

namespace tarn {

// Pieces of the pool's home addresses, mapped again side by side. A block in a view borrows a
// prefix of the pieces from a heap, and its free returns them there. So the heap keeps its shape,
// the same miss comes again in the program's next iteration, and the view then serves it with no
// driver call.
//
// Every block starts at start(), so a view has at most one, and each use follows the last.
struct View : ViewUse {
  Address start() const { return mapped.start + lead; }

  Range addresses;
  Range mapped;  // A prefix of `addresses`.
  Bytes lead;    // The part of the first page that is before the first piece.
  std::vector<Range> pieces;
  uint64_t number = 0;  // Rises with each new view.
  uint64_t last_match = 0;
  std::list<View>::iterator place;
};

// Not thread-safe, apart from View::Vacate.
class Views {
 public:
  explicit Views(MappedStore& store) : store_(store) {}
  // No queued work uses the views.
  ~Views();
  Views(const Views&) = delete;
  Views& operator=(const Views&) = delete;

  struct Match {
    View* view;
    std::vector<Range> pieces;
  };
  // Finds and occupies a view whose first `size` bytes are all in `free`.
  std::optional<Match> Occupy(const LargeBlocks& free, Bytes size);

  // Drops the least recently used views if there are too many. False if too many cannot go yet.
  bool MakeRoom();
  Status Add(const Move& move);

  // Unmaps `page`, which is free and settled, from every view, with all that follows it there.
  Status Forget(const Page& page);

  // For a pause: the views keep their addresses, and get the pages that their pieces then have. A
  // failure leaves them all unmapped.
  void UnmapAll();
  Status MapAll();
  bool Maps(Range home) const;
  // The home addresses of part of a live block, in the order of its bytes. It may be in no view.
  std::vector<Range> HomesOf(Range range) const;

  Status GrantAccess(DeviceId device);
  bool Contains(Address address) const;
  bool empty() const { return vacant_.empty() && occupied_.empty(); }

 private:
  std::vector<const View*> All() const;
  void CollectVacated();
  void DropOldest();
  Status Shorten(View& view, Bytes size);

  MappedStore& store_;
  std::list<View> vacant_;                  // The oldest first.
  std::list<View> occupied_;                // There may be thousands, which no miss visits.
  std::atomic<ViewUse*> vacated_{nullptr};  // Of those.
  uint64_t matches_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_VIEWS_H_
