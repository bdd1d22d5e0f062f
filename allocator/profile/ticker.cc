#include "allocator/profile/ticker.h"

#include <utility>

#include "allocator/base/quiet_thread.h"

namespace tarn {

Ticker::Ticker(std::chrono::milliseconds period, std::function<void()> job)
    : thread_(StartQuietThread([this, period, job = std::move(job)] {
        while (Await(period)) job();
      })) {}

void Ticker::Wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void Ticker::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(joined_, true)) return;
    stopped_ = true;
    changed_.notify_one();
  }
  thread_.join();
}

void Ticker::StopWithin(std::chrono::milliseconds patience) {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  AwaitRun(patience);
}

void Ticker::AwaitRun(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  run_ended_.wait_for(lock, patience, [this] { return !running_; });
}

bool Ticker::Await(std::chrono::milliseconds period) {
  std::unique_lock lock(mutex_);
  running_ = false;
  run_ended_.notify_all();
  changed_.wait_for(lock, period, [this] { return woken_ || stopped_; });
  woken_ = false;
  running_ = !stopped_;
  return running_;
}

}  // namespace tarn
