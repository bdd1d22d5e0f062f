#include "sharing.h"

#include <cuda.h>

#include <string_view>

#include "fork.h"
#include "stream.h"

namespace tarn::pytorch {
namespace {

// The native allocator takes the first byte for a version, and refuses one as high as this.
constexpr std::string_view kHandlePrefix = "tarn";

// The native allocator's first version of a handle, and its mark for one from cudaMalloc.
constexpr std::string_view kNativePrefix = "\001c";

// The start of the driver's allocation that holds `address`, or null for mapped pages.
char* PlainAllocation(void* address) {
  static const auto get = DriverFunction<decltype(cuPointerGetAttribute)>("cuPointerGetAttribute");
  const auto number = reinterpret_cast<CUdeviceptr>(address);
  int is_plain = 0;
  char* start = nullptr;
  (void)get(&is_plain, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, number);
  if (is_plain != 0)
    (void)get(static_cast<void*>(&start), CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, number);
  return start;
}

}  // namespace

std::optional<caching::ShareableHandle> Sharing::Export(void* address) {
  const OnDevice on(c10::cuda::current_device());
  if (char* const start = PlainAllocation(address)) {
    cudaIpcMemHandle_t handle;
    C10_CUDA_CHECK(cudaIpcGetMemHandle(&handle, start));
    return {{static_cast<char*>(address) - start,
             std::string(kNativePrefix).append(handle.reserved, sizeof(handle.reserved))}};
  }
  tarnPointerInfo info;
  Check(tarnPointerGetInfo(address, &info));
  if (info.base == nullptr) return std::nullopt;
  tarnIpcMemHandle_t handle;
  Check(tarnIpcGetMemHandle(&handle, address));
  return {{0, std::string(kHandlePrefix).append(handle.reserved, sizeof(handle.reserved))}};
}

std::shared_ptr<void> Sharing::Import(const std::string& handle) {
  tarnIpcMemHandle_t raw;
  if (handle.size() != kHandlePrefix.size() + sizeof(raw.reserved) ||
      !handle.starts_with(kHandlePrefix)) {
    return nullptr;
  }
  handle.copy(raw.reserved, sizeof(raw.reserved), kHandlePrefix.size());
  const DeviceIndex device = c10::cuda::current_device();
  const OnDevice on(device);
  void* address = nullptr;
  Check(tarnIpcOpenMemHandle(&address, raw, cudaIpcMemLazyEnablePeerAccess));
  return {address, [this, device](void* mapped) { Close({device, mapped}); }};
}

void Sharing::Close(Mapping mapping) noexcept {
  if (Fork::happened()) return;
  unclosed_.withLock([&](std::vector<Mapping>& unclosed) {
    unclosed.push_back(mapping);
    std::erase_if(unclosed, [](const Mapping& each) {
      try {
        const OnDevice on(each.first);
        return tarnIpcCloseMemHandle(each.second) != cudaErrorStreamCaptureUnsupported;
      } catch (const c10::Error&) {
        return true;  // CUDA has ended or failed for good.
      }
    });
  });
}

}  // namespace tarn::pytorch
