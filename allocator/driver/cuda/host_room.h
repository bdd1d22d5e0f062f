// How much memory Linux will still give the process.
#ifndef TARN_ALLOCATOR_DRIVER_CUDA_HOST_ROOM_H_
#define TARN_ALLOCATOR_DRIVER_CUDA_HOST_ROOM_H_

#include <string>

#include "allocator/base/units.h"

namespace tarn {

// The least of the host's available memory and the room under each of the process's control groups,
// of either version. Cached files count as room. `root` goes before /proc and /sys, and a file that
// is missing there sets no bound.
Bytes HostRoom(const std::string& root);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_CUDA_HOST_ROOM_H_
