#include "allocator/profile/ticker.h"

#include <csignal>
#include <utility>

namespace tarn {

Ticker::Ticker(std::chrono::milliseconds period, std::function<void()> job)
    : thread_([this, period, job = std::move(job)] {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        while (Await(period)) job();
      }) {}

void Ticker::Wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void Ticker::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(stopped_, true)) return;
    changed_.notify_one();
  }
  thread_.join();
}

bool Ticker::Await(std::chrono::milliseconds period) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, period, [this] { return woken_ || stopped_; });
  woken_ = false;
  return !stopped_;
}

}  // namespace tarn
