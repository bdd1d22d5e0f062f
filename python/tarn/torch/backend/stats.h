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

// What PyTorch counts on a device, and Tarn's figures leave out. Both are bytes.
struct Uncounted {
  int64_t waiting = 0;   // Deleted, and still in use.
  int64_t reserved = 0;  // By the native allocator for itself.
};

// Replaces the figures in the native allocator's `stats`, which cover only private pools.
void DescribeDevice(DeviceIndex device, Uncounted uncounted, caching::DeviceStats& stats);

// Adds to the native allocator's `stats`. `waiting` is as above.
void AddPinned(int64_t waiting, at::HostStats& stats);

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_STATS_H_
