// A region of `tarn.region`, and the one that each thread is in.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_REGION_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_REGION_H_

#include <array>
#include <atomic>
#include <string>
#include <utility>

#include "torch_api.h"

namespace tarn::pytorch {

// It is never destroyed. The package pauses and resumes its pools, which it finds by their names.
struct Region {
  explicit Region(std::string its_name) : name(std::move(its_name)) {}

  // As in tarn/_region_pools.py.
  std::string PoolName(DeviceIndex device) const {
    return c10::str(name, ':', static_cast<int>(device));
  }

  // The calling thread's, or null. One takes its tensors, and one the private pools that it begins.
  static inline thread_local Region* for_tensors = nullptr;
  static inline thread_local Region* for_private_pools = nullptr;

  const std::string name;
  std::atomic<bool> is_paused = false;
  std::atomic<bool> is_on_host =
      false;  // Set before it is entered. It then has no part in a limit.
  // By device, and null until DevicePool opens it.
  std::array<std::atomic<tarnPool_t>, C10_COMPILE_TIME_MAX_GPUS> pools{};
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_REGION_H_
