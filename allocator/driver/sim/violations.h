// What the simulated device has caught its user doing.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_VIOLATIONS_H_
#define TARN_ALLOCATOR_DRIVER_SIM_VIOLATIONS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/units.h"

namespace tarn::sim {

class Violations {
 public:
  void Report(std::string text);
  void DeadHandle(std::string_view kind, uint64_t handle);

  const std::vector<std::string>& list() const { return list_; }

 private:
  // The first few show the cause, and a long run must not grow without bound.
  static constexpr size_t kMostKept = 32;

  std::vector<std::string> list_;
};

std::string Name(Range range);
std::string Name(StreamId stream);

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_VIOLATIONS_H_
