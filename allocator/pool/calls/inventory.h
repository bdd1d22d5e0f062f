// Questions about all live blocks or all streams. They take time linear in their number.
#ifndef TARN_ALLOCATOR_POOL_CALLS_INVENTORY_H_
#define TARN_ALLOCATOR_POOL_CALLS_INVENTORY_H_

#include <optional>
#include <string>
#include <vector>

#include "allocator/pool/calls/services.h"
#include "allocator/profile/memory_map.h"
#include "allocator/profile/stats.h"

namespace tarn {

// The span of the live block of `pool` that has `address`.
std::optional<Range> BlockAround(Services& services, Pool& pool, Address address);

// `first` leads, and gives the device. `context` is on it, unless that is the host.
MemoryMap MapMemory(Services& services, Pool& first, const Context& context);

// Adds the counters of every stream to `rows`, which may have its name and times.
std::vector<StreamStats> AddStreamCounters(Services& services, std::vector<StreamStats> rows);

// The live blocks of pools in debug mode, by tag. Empty if there are none.
std::string ReportLeaks(Services& services);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_CALLS_INVENTORY_H_
