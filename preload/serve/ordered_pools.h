// For each device, the pool of Tarn's that replaces the driver's default memory pool.
#ifndef TARN_PRELOAD_SERVE_ORDERED_POOLS_H_
#define TARN_PRELOAD_SERVE_ORDERED_POOLS_H_

#include <cuda.h>
#include <tarn/common.h>

#include <atomic>
#include <optional>

namespace tarn::preload {

// Makes it if need be, which requires that Tarn is serving. Null if the device can have none.
tarnPool_t OrderedPool(CUdevice device);
// Null if it has not been made.
tarnPool_t ExistingOrderedPool(CUdevice device);

// The device whose default pool this is.
std::optional<CUdevice> DeviceOfDefaultPool(CUmemoryPool pool);

// Set while the program has made another pool current, from which cuMemAllocAsync then takes.
std::atomic<bool>& HasExplicitPool(CUdevice device);
// Set once `user` has had access to the default pool of `owner`, a different device.
std::atomic<bool>& IsOrderedPeer(CUdevice user, CUdevice owner);

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_SERVE_ORDERED_POOLS_H_
