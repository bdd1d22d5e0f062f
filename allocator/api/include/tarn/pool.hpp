// Pools.
#ifndef TARN_POOL_HPP_
#define TARN_POOL_HPP_

#include <cstddef>
#include <memory>
#include <string>

#include "tarn/error.hpp"
#include "tarn/tarn.h"

namespace tarn {
inline namespace v1 {

// Copies share the pool. One that the constructor made is destroyed, which waits for the device,
// once the last copy, and the last buffer or allocator that uses it, is gone. If it still has
// blocks then, such as one from Buffer::release, it stays until the process ends.
class Pool {
 public:
  // A new pool, with the process's options and then `options`.
  explicit Pool(int device, const std::string& options = {}) {
    check(tarnPoolCreate(&handle_, device, options.c_str()));
    owner_.reset(handle_, &tarnPoolDestroy);
  }

  // Null for default_pool(), as in tarn.h.
  tarnPool_t get() const noexcept { return handle_; }

  tarnStats stats() const {
    tarnStats result{};
    check(tarnPoolGetStatsSized(handle_, &result, sizeof result));
    return result;
  }

  void reset_peaks() const { check(tarnPoolResetPeaks(handle_)); }

  void trim_to(std::size_t bytes_to_keep) const { check(tarnPoolTrimTo(handle_, bytes_to_keep)); }

 private:
  friend Pool default_pool() noexcept;
  friend Pool default_pool(int device);

  Pool() = default;

  tarnPool_t handle_ = nullptr;
  std::shared_ptr<tarnPool_st> owner_;  // Null for a default pool.
};

// Stands, at each use, for the default pool of the stream's device or, where there is no stream,
// of the current device.
inline Pool default_pool() noexcept { return {}; }

inline Pool default_pool(int device) {
  Pool pool;
  check(tarnGetDefaultPool(&pool.handle_, device));
  return pool;
}

}  // namespace v1
}  // namespace tarn

#endif  // TARN_POOL_HPP_
