// Pools.
#ifndef TARN_POOL_HPP_
#define TARN_POOL_HPP_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "tarn/error.hpp"
#include "tarn/tarn.h"

namespace tarn {
inline namespace v1 {

// What becomes of the contents of a paused pool's blocks.
enum class PauseMode : std::uint8_t { kKeep = tarnPauseKeep, kDrop = tarnPauseDrop };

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

  // The same, with a name for reports and for `find`. No two pools have the same name.
  [[nodiscard]] static Pool named(const std::string& name, int device,
                                  const std::string& options = {}) {
    Pool pool;
    check(tarnPoolCreateNamed(&pool.handle_, name.c_str(), device, options.c_str()));
    pool.owner_.reset(pool.handle_, &tarnPoolDestroy);
    return pool;
  }

  // Borrows the pool of that name. It does not keep the pool alive.
  [[nodiscard]] static Pool find(const std::string& name) {
    Pool pool;
    check(tarnPoolFind(&pool.handle_, name.c_str()));
    return pool;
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

  // Lets another device read and write the pool's memory, present and future.
  void enable_access(int peer_device) const { check(tarnPoolEnableAccess(handle_, peer_device)); }

  // Gives the pool's memory back to the driver, and takes it again at the same addresses.
  void pause(PauseMode mode = PauseMode::kKeep) const {
    check(tarnPoolPause(handle_, static_cast<tarnPauseMode>(mode)));
  }
  void resume() const { check(tarnPoolResume(handle_)); }

  // Frees the pinned memory that is kept for the next pause.
  void release_host_buffers() const { check(tarnPoolReleaseHostBuffers(handle_)); }

 private:
  friend Pool host_pool();
  friend Pool default_pool() noexcept;
  friend Pool default_pool(int device);

  Pool() = default;

  tarnPool_t handle_ = nullptr;
  std::shared_ptr<tarnPool_st> owner_;  // Null if the handle is borrowed.
};

// Stands, at each use, for the default pool of the stream's device or, where there is no stream,
// of the current device.
inline Pool default_pool() noexcept { return {}; }

inline Pool default_pool(int device) {
  Pool pool;
  check(tarnGetDefaultPool(&pool.handle_, device));
  return pool;
}

// The host memory pinned through the current device. The host may use a block at once, and a freed
// one is reused only when its stream's work has finished.
inline Pool host_pool() {
  Pool pool;
  check(tarnGetHostPool(&pool.handle_));
  return pool;
}

}  // namespace v1
}  // namespace tarn

#endif  // TARN_POOL_HPP_
