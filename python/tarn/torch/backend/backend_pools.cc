// The backend's calls for private pools.
#include <unordered_map>
#include <utility>

#include "backend.h"

namespace tarn::pytorch {
namespace {

struct Checkpoint : caching::AllocatorState {
  std::shared_ptr<caching::AllocatorState> native;
  std::unordered_map<void*, Block> blocks;  // For when they come back to life.
};

}  // namespace

void Backend::createOrIncrefPool(DeviceIndex device, MempoolId_t pool,
                                 std::shared_ptr<CUDAAllocator> source) {
  private_pools_.Retain(device, pool, std::move(source));
}

void Backend::releasePool(DeviceIndex device, MempoolId_t pool) {
  private_pools_.Release(device, pool);
}

void Backend::beginAllocateToPool(DeviceIndex device, MempoolId_t pool,
                                  PrivatePools::Filter filter) {
  private_pools_.Open(device, pool, std::move(filter));
}

void Backend::endAllocateToPool(DeviceIndex device, MempoolId_t pool) {
  private_pools_.Close(device, pool);
}

void Backend::setUseOnOOM(DeviceIndex device, MempoolId_t pool, bool value) {
  private_pools_.SetSpare(device, pool, value);
}

std::shared_ptr<caching::AllocatorState> Backend::getCheckpointState(DeviceIndex device,
                                                                     MempoolId_t pool) {
  auto checkpoint = std::make_shared<Checkpoint>();
  checkpoint->native = native().getCheckpointState(device, pool);
  for (const Block& block : Block::All()) {
    if (block.is_private) checkpoint->blocks.emplace(block.address, block);
  }
  return checkpoint;
}

caching::CheckpointDelta Backend::setCheckpointPoolState(
    DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) {
  const auto checkpoint = std::dynamic_pointer_cast<Checkpoint>(state);
  TORCH_CHECK(checkpoint, "the state is not from getCheckpointState");
  caching::CheckpointDelta delta = native().setCheckpointPoolState(device, checkpoint->native);
  for (void* const address : delta.ptrs_freed) tarnTensorDrop(address, {});
  for (c10::DataPtr& revived : delta.dataptrs_allocd) {
    const Block& block = checkpoint->blocks.at(revived.release_context());
    AddPrivate(block);
    revived = Own(block.address, block.device);
  }
  return delta;
}

#if TARN_TORCH_SINCE(13)
c10::DataPtr Backend::allocateWithAddress(size_t size, void* address) {
  const Block block{.address = native().allocateWithAddress(size, address).release_context(),
                    .requested = size,
                    .device = c10::cuda::current_device(),
                    .is_private = true};
  AddPrivate(block);
  return Own(block.address, block.device);
}
#endif

#if TARN_TORCH_SINCE(16)
void Backend::restoreExpandableSegment(DeviceIndex device, cudaStream_t stream, MempoolId_t pool,
                                       bool is_small, size_t address, size_t reserve_size,
                                       size_t segment_size,
                                       caching::Expandable_Segments_Handle_Type type,
                                       const std::vector<std::pair<size_t, size_t>>& mapped) {
  private_pools_.RemoveSource(device, pool);
  native().restoreExpandableSegment(device, stream, pool, is_small, address, reserve_size,
                                    segment_size, type, mapped);
}
#endif

}  // namespace tarn::pytorch
