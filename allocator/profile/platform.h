// What the profiler needs from NVIDIA's libraries beyond the Driver.
#ifndef TARN_ALLOCATOR_PROFILE_PLATFORM_H_
#define TARN_ALLOCATOR_PROFILE_PLATFORM_H_

#include <cstdint>
#include <memory>
#include <string>

#include "allocator/base/status.h"
#include "allocator/profile/format/records.h"
#include "allocator/profile/span.h"

namespace tarn {

class History;

// Thread-safe.
class Platform {
 public:
  // The last for a file has all the work that has finished, and gives up on the rest.
  enum class Collection : uint8_t { kSoFar, kLast };

  Platform() = default;
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;
  virtual ~Platform() = default;

  // Fills in the peaks that are known, and returns the name.
  virtual std::string DescribeDevice(profile::DeviceRecord& device) = 0;

  // For Nsight Systems.
  virtual uint64_t BeginRange(const std::string& name) = 0;
  virtual void EndRange(uint64_t range) = 0;
  virtual void Mark(const std::string& text) = 0;
  virtual void NameStream(StreamHandle stream, const std::string& name) = 0;

  // Adds all of the process's device work to `history`, which outlives the platform.
  virtual Status TraceKernels(History& history) = 0;
  // Adds the work that has finished by now. Returns the devices that had any, a bit each.
  virtual uint64_t CollectKernels(Collection collection) = 0;
};

using PlatformFactory = std::unique_ptr<Platform> (*)();

// The platform of profilers made from now on. By default there is none, as on a simulated device.
void SetPlatformFactory(PlatformFactory make);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_PLATFORM_H_
