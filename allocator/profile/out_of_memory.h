// Tells a user why a request failed, and what would help.
#ifndef TARN_ALLOCATOR_PROFILE_OUT_OF_MEMORY_H_
#define TARN_ALLOCATOR_PROFILE_OUT_OF_MEMORY_H_

#include <map>
#include <span>
#include <string>

#include "allocator/profile/catalog.h"
#include "allocator/profile/memory_map.h"

namespace tarn {

// The first line stands alone. The whole is at most about 3,500 bytes, to fit a thread's last
// error.
std::string ExplainOutOfMemory(const FailedRequest& request, const MemoryMap& map, Catalog& catalog,
                               const std::map<StreamId, std::string>& stream_names);

// Which sites hold those of `tensors` that are on `device`. Each line begins with a line break.
std::string ExplainTensors(std::span<const Tensor> tensors, DeviceId device, Catalog& catalog);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_OUT_OF_MEMORY_H_
