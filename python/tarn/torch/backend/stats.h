// Tarn's figures for tensors, in PyTorch's types.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_STATS_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_STATS_H_

#include <ATen/core/CachingHostAllocator.h>

#include <cstdint>

#include "torch_api.h"

namespace tarn::pytorch {

// The device that stands for pinned memory in Tarn's calls.
inline constexpr int kPinned = -1;

tarnTensorStats ReadTensorStats(int device);

// Replaces the figures in the native allocator's `stats`, which cover only private pools. `waiting`
// is the bytes that have been deleted and are still in use.
void DescribeDevice(DeviceIndex device, int64_t waiting, caching::DeviceStats& stats);

// Adds to the native allocator's `stats`. `waiting` is as above.
void AddPinned(int64_t waiting, at::HostStats& stats);

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_STATS_H_
