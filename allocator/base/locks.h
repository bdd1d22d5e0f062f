// Locks that Clang's -Wthread-safety can check.
#ifndef TARN_ALLOCATOR_BASE_LOCKS_H_
#define TARN_ALLOCATOR_BASE_LOCKS_H_

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "allocator/base/processor.h"

#ifdef __clang__
#define TARN_LOCKING(attribute) __attribute__((attribute))
#else
#define TARN_LOCKING(attribute)
#endif
#define TARN_GUARDED_BY(lock) TARN_LOCKING(guarded_by(lock))
#define TARN_REQUIRES(...) TARN_LOCKING(requires_capability(__VA_ARGS__))
#define TARN_EXCLUDES(...) TARN_LOCKING(locks_excluded(__VA_ARGS__))

namespace tarn {

class TARN_LOCKING(capability("mutex")) Mutex {
 public:
  void Lock() TARN_LOCKING(acquire_capability()) { mutex_.lock(); }
  void Unlock() TARN_LOCKING(release_capability()) { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

// For sections that call nothing that can block. It costs one atomic exchange, half a Mutex.
class TARN_LOCKING(capability("mutex")) SpinLock {
 public:
  void Lock() TARN_LOCKING(acquire_capability()) {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      Contend();
  }
  void Unlock() TARN_LOCKING(release_capability()) {
    held_.store(false, std::memory_order_release);
  }

 private:
  // Ends by sleeping, so that a holder that lost its core, or has a lower priority, gets to run.
  [[gnu::noinline, gnu::cold]] void Contend() {
    for (unsigned tries = 0;
         held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
         ++tries) {
      if (tries < 128) {
        processor::Relax();
      } else if (tries < 256) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    }
  }

  std::atomic<bool> held_{false};
};

template <typename Lockable>
class TARN_LOCKING(scoped_lockable) Guard {
 public:
  explicit Guard(Lockable& lock) TARN_LOCKING(acquire_capability(lock)) : lock_(lock) {
    lock_.Lock();
  }
  ~Guard() TARN_LOCKING(release_capability()) { lock_.Unlock(); }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

 private:
  Lockable& lock_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_LOCKS_H_
