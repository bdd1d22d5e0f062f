#include "allocator/profile/cuda/cuda_platform.h"

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCuda.h>

#include <algorithm>
#include <array>

#include "allocator/profile/cuda/driver_calls.h"
#include "allocator/profile/cuda/kernel_tracer.h"

namespace tarn {
namespace {

// Dense operations that one multiprocessor can finish in a cycle, by profile::Precision. GeForce
// cards reach half of the tensor cores' rates when they accumulate in fp32.
struct Architecture {
  uint64_t capability;
  std::array<uint64_t, 8> rates;
};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {75, {0, 4, 128, 0, 1024, 0, 0, 2048}},
    {80, {0, 128, 128, 1024, 2048, 2048, 0, 4096}},
    {86, {0, 4, 256, 512, 1024, 1024, 0, 2048}},
    {89, {0, 4, 256, 512, 1024, 1024, 2048, 2048}},
    {90, {0, 256, 256, 2048, 4096, 4096, 8192, 8192}},
    {100, {0, 128, 256, 4096, 8192, 8192, 16384, 16384}},
    {120, {0, 4, 256, 512, 1024, 1024, 2048, 2048}},
});

class CudaPlatform final : public Platform {
 public:
  std::string DescribeDevice(profile::DeviceRecord& record) override {
    const DriverCalls& cuda = DriverCalls::Get();
    const auto device = static_cast<CUdevice>(record.device);
    const auto get = [&](CUdevice_attribute attribute) {
      int value = 0;
      cuda.cuDeviceGetAttribute(&value, attribute, device);
      return static_cast<uint64_t>(value);
    };
    // Clocks are in kHz, and memory moves a bus's width twice in a cycle.
    record.peak_bytes = 2 * 1000 * get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                        get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    const uint64_t cycles =
        1000 * get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    const uint64_t capability = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    const auto* const known =
        std::ranges::find(kArchitectures, capability, &Architecture::capability);
    if (known != kArchitectures.end()) {
      std::ranges::transform(known->rates, record.peak_flops.begin(),
                             [&](uint64_t rate) { return rate * cycles; });
    }
    std::array<char, 256> name{};
    cuda.cuDeviceGetName(name.data(), name.size() - 1, device);
    return name.data();
  }

  uint64_t BeginRange(const std::string& name) override { return nvtxRangeStartA(name.c_str()); }
  void EndRange(uint64_t range) override { nvtxRangeEnd(range); }
  void Mark(const std::string& text) override { nvtxMarkA(text.c_str()); }
  void NameStream(StreamHandle stream, const std::string& name) override {
    nvtxNameCuStreamA(reinterpret_cast<CUstream>(stream), name.c_str());
  }

  Status TraceKernels(History& history) override { return StartKernelTracer(history); }
  uint64_t CollectKernels(Collection collection) override { return FlushKernelTracer(collection); }
};

}  // namespace

std::unique_ptr<Platform> MakeCudaPlatform() { return std::make_unique<CudaPlatform>(); }

}  // namespace tarn
