// Reads an allocator's counters from a thread that must stay out of the program's way.
#ifndef TARN_ALLOCATOR_LIVE_CENSUS_H_
#define TARN_ALLOCATOR_LIVE_CENSUS_H_

#include "allocator/live/files/counters.h"
#include "allocator/pool/allocator.h"

namespace tarn::live {

// Neither calls the driver, or takes a lock that is held over a driver call or a wait. Pools are
// found through their caches for that reason, so one that has never been used is left out.

// Sets the pools, without their rates, and the streams. It holds each stream up for a few reads.
void CountPoolsAndStreams(Allocator& allocator, Counters& counters);
// Holds each stream up for a walk over its live blocks.
void CountTags(Allocator& allocator, Counters& counters);

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_CENSUS_H_
