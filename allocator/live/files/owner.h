// Which thread a file belongs to, and whether it still runs.
#ifndef TARN_ALLOCATOR_LIVE_FILES_OWNER_H_
#define TARN_ALLOCATOR_LIVE_FILES_OWNER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tarn::live {

// A thread, and not its process, since `exec` ends the one and keeps the other. Its numbers may be
// given out again, but not with the same start.
struct Owner {
  enum class State : uint8_t { kRunning, kStopped, kGone };

  static Owner ThisThread();
  // Nothing unless `name` is one that Name gives.
  static std::optional<Owner> FromName(std::string_view name);

  // Digits and dashes.
  std::string Name() const;
  // Requires the caller's own `space`, and that it is not zero.
  State Look() const;

  bool operator==(const Owner&) const = default;

  // Stands for the boot and the namespace in which the numbers hold. Zero if /proc cannot tell.
  uint64_t space = 0;
  uint64_t process = 0;
  uint64_t thread = 0;
  uint64_t start = 0;  // In the kernel's ticks.
};

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_FILES_OWNER_H_
