// Serves the program's allocations from Tarn, where the program cannot tell the difference.
#ifndef TARN_PRELOAD_SERVE_ALLOCATIONS_H_
#define TARN_PRELOAD_SERVE_ALLOCATIONS_H_

#include <cuda.h>

#include <optional>

#include "preload/serve/blocks.h"

namespace tarn::preload {

// What cuMemAlloc's blocks and pitches are aligned to in practice, and textures require.
inline constexpr size_t kDeviceAlignment = 512;

struct Request {
  Kind kind = Kind::kDevice;
  size_t size = 0;
  CUstream stream = nullptr;  // For kOrdered.
  unsigned pinned_flags = 0;
};

// Returns nothing if the call is the driver's to answer. That includes bad calls, so that their
// error codes are the driver's own. `start` is written only on success.
std::optional<CUresult> Allocate(const Request& request, CUdeviceptr& start);

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_SERVE_ALLOCATIONS_H_
