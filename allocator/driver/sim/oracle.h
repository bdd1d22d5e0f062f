// Judges whether memory changes hands safely.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_ORACLE_H_
#define TARN_ALLOCATOR_DRIVER_SIM_ORACLE_H_

#include <cstdint>
#include <map>
#include <optional>

#include "allocator/driver/driver.h"
#include "allocator/driver/sim/footprint.h"
#include "allocator/driver/sim/frontier.h"
#include "allocator/driver/sim/timeline.h"
#include "allocator/driver/sim/violations.h"

namespace tarn::sim {

// Knows the live blocks, which share neither addresses nor physical bytes. Not thread-safe.
class Oracle {
 public:
  Oracle(const Timeline& timeline, Violations& violations)
      : timeline_(timeline), violations_(violations) {}

  // The block's first use, by `owner`, will be ordered after `after` and nothing else.
  // Launches of graphs in `family` do not count against it.
  void HandOut(Range range, Footprint footprint, StreamId owner, const Frontier& after,
               Family family);
  // The same for a block that has not changed hands.
  void PutBack(Range range, Footprint footprint);
  void TakeBack(Address start);
  // The addresses stop working once `after` has been reached.
  void Unmapping(Range range, const Frontier& after);

 private:
  struct Block {
    Bytes size;
    Footprint footprint;
  };

  struct Claim {
    uint64_t end;
    Range block;
  };

  std::optional<Range> BlockAt(Range range) const;
  std::optional<Range> BlockOn(const Footprint& footprint) const;

  const Timeline& timeline_;
  Violations& violations_;
  std::map<Address, Block> blocks_;
  std::map<uint64_t, Claim> claims_;  // By physical start.
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_ORACLE_H_
