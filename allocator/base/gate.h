// Lets one thread wait for the others to leave a section, which they enter with no lock.
#ifndef TARN_ALLOCATOR_BASE_GATE_H_
#define TARN_ALLOCATOR_BASE_GATE_H_

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

namespace tarn {

// Thread-safe.
class Gate {
 public:
  struct Leave {
    void operator()(Gate* gate) const { --gate->inside_; }
  };
  using Pass = std::unique_ptr<Gate, Leave>;

  bool is_shut() const { return is_shut_.load(); }

  // Null if the gate is shut.
  Pass Enter() {
    ++inside_;
    Pass pass(this);
    if (is_shut()) pass.reset();
    return pass;
  }

  // Waits for the passes that are out.
  void Shut() {
    is_shut_.store(true);
    AwaitPasses();
  }
  // Whoever enters too late to be waited for sees what this thread has stored in atomics.
  void AwaitPasses() const {
    while (inside_.load() != 0) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  void Open() { is_shut_.store(false); }

 private:
  std::atomic<bool> is_shut_{false};
  std::atomic<int> inside_{0};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_GATE_H_
