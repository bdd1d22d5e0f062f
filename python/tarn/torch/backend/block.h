// An allocation in PyTorch's terms.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "call_sites.h"
#include "torch_api.h"

namespace tarn::pytorch {

// Tarn has the table of live blocks, and each one's word holds what Tarn does not know. From the
// top, its bits are a mark, `has_context`, `is_paused`, `site`, and the bytes that rounding added.
struct Block {
  static constexpr size_t kUnit = 512;
  static constexpr uint64_t kMark = 1ULL << 63;  // Other adapters leave it clear.
  static constexpr uint64_t kHasContext = 1ULL << 62;
  static constexpr uint64_t kIsPaused = 1ULL << 61;
  static constexpr uint64_t kSiteScale = kUnit / alignof(Site);

  static bool IsPyTorchs(const tarnBlock& block) { return (block.word & kMark) != 0; }

  static Block From(const tarnBlock& block) {
    const uint64_t padding = block.word % kUnit;
    return {.address = block.ptr,
            .requested = block.size - padding,
            .stream = block.stream,
            .site = reinterpret_cast<const Site*>((block.word % kIsPaused - padding) / kSiteScale),
            .device = static_cast<DeviceIndex>(block.device),
            .has_context = (block.word & kHasContext) != 0,
            .is_paused = (block.word & kIsPaused) != 0};
  }

  uint64_t word() const {
    return kMark | (has_context ? kHasContext : 0) | (is_paused ? kIsPaused : 0) |
           (reinterpret_cast<uintptr_t>(site) * kSiteScale) | ((size() - requested) % kUnit);
  }

  // Rounded as by the native allocator, whose alignment and padding some kernels count on.
  size_t size() const {
    return (std::min(requested, SIZE_MAX - kUnit) + kUnit - 1) / kUnit * kUnit;
  }

  // As PyTorch's statistics count it.
  bool is_small() const { return requested <= (1 << 20); }

  void* address = nullptr;
  size_t requested = 0;
  cudaStream_t stream = nullptr;
  const Site* site = nullptr;  // Null if the block was negligible.
  DeviceIndex device = 0;
  bool has_context = false;  // In the history.
  bool is_paused = false;    // With its region. The counters then leave it out.
  bool is_private = false;   // The native allocator cut it from a segment, and Tarn never saw it.
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_
