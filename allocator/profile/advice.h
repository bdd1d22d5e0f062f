// What would let a failed request succeed.
#ifndef TARN_ALLOCATOR_PROFILE_ADVICE_H_
#define TARN_ALLOCATOR_PROFILE_ADVICE_H_

#include <string>
#include <vector>

#include "allocator/profile/memory_map.h"

namespace tarn {

// The sums of a MemoryMap, as the requesting pool sees them.
struct Shortfall {
  Shortfall(const FailedRequest& request, const MemoryMap& map);

  Bytes live;  // These four are of the pools whose memory the request could get.
  Bytes pending;
  Bytes graphs;
  Bytes idle_elsewhere;
  Bytes outside;            // Held on the device by anything but Tarn's pools.
  Bytes room;               // By which the pool may still grow.
  Bytes missing;            // At least one page.
  bool fragmented = false;  // The room and the pool's idle pieces add up to the request.
};

// Each remedy could supply all that is missing. There is at least one.
std::vector<std::string> Advise(const FailedRequest& request, const MemoryMap& map);

// One line about a request that the host has served instead, with a remedy.
std::string ExplainOverflow(const FailedRequest& request, const MemoryMap& map);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_ADVICE_H_
