// Runs a job on a thread of its own, regularly and on request.
#ifndef TARN_ALLOCATOR_PROFILE_TICKER_H_
#define TARN_ALLOCATOR_PROFILE_TICKER_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace tarn {

class Ticker {
 public:
  // The thread takes none of the program's signals.
  Ticker(std::chrono::milliseconds period, std::function<void()> job);
  ~Ticker() { Stop(); }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;

  void Wake();
  // Waits for a run in progress. Wake does nothing afterwards.
  void Stop();
  // These wait for such a run for at most `patience`. After the first, no other run starts.
  void StopWithin(std::chrono::milliseconds patience);
  void AwaitRun(std::chrono::milliseconds patience);

 private:
  // False once stopped.
  bool Await(std::chrono::milliseconds period);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable run_ended_;
  bool woken_ = false;
  bool stopped_ = false;
  bool joined_ = false;
  bool running_ = false;
  std::thread thread_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_TICKER_H_
