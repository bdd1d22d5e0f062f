// The backend's calls for other devices and processes.
#include <utility>

#include "backend.h"

namespace tarn::pytorch {

caching::ShareableHandle Backend::shareIpcHandle(void* ptr) {
  std::optional<caching::ShareableHandle> handle = Sharing::Export(ptr);
  return handle ? *std::move(handle) : native().shareIpcHandle(ptr);
}

std::shared_ptr<void> Backend::getIpcDevPtr(std::string handle) {
  std::shared_ptr<void> mapping = sharing_.Import(handle);
  return mapping != nullptr ? mapping : native().getIpcDevPtr(std::move(handle));
}

// The first call reaches the driver's allocations, which segments are. The second reaches mapped
// pages, those that the owner has imported too.
void Backend::enablePeerAccess(DeviceIndex device, DeviceIndex owner) {
  native().enablePeerAccess(device, owner);
  Pool(owner).EnableAccess(device);
}

// Without peer access, only the peer form can copy mapped pages between devices.
cudaError_t Backend::memcpyAsync(void* to, int to_device, const void* from, int from_device,
                                 size_t size, cudaStream_t stream, bool peers) {
  return peers || to_device == from_device
             ? cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream)
             : cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream);
}

}  // namespace tarn::pytorch
