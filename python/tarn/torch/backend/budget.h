// One limit over everything that PyTorch takes from a device.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_BUDGET_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_BUDGET_H_

#include <algorithm>
#include <cstdint>

namespace tarn::pytorch {

// Tarn limits each pool alone, so each is allowed what the others leave. All figures are bytes.
struct Budget {
  static constexpr uint64_t kNone = UINT64_MAX;

  static uint64_t Less(uint64_t limit, uint64_t taken) {
    return limit == kNone ? kNone : limit - std::min(limit, taken);
  }

  // For the default pool, the pool of segments and the regions together.
  uint64_t for_tarn() const { return std::min(option, Less(share, foreign)); }

  // What is left of that, if the default pool has `reserved`.
  uint64_t Room(uint64_t reserved) const {
    return Less(for_tarn(), reserved + segments + regions + asked);
  }

  uint64_t option = kNone;  // The option `limit`.
  uint64_t share = kNone;   // The memory fraction, which covers `foreign` too.
  uint64_t segments = 0;    // Held by the pool of segments.
  uint64_t regions = 0;     // Held by the regions' pools.
  uint64_t asked = 0;       // Being asked of either.
  uint64_t foreign = 0;     // In private pools that have an allocator of their own.
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_BUDGET_H_
