// Keeps Tarn's own reads and writes away from a paused pool's memory.
#ifndef TARN_ALLOCATOR_POOL_PAUSE_GATE_H_
#define TARN_ALLOCATOR_POOL_PAUSE_GATE_H_

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

namespace tarn {

// Thread-safe.
class PauseGate {
 public:
  struct Leave {
    void operator()(PauseGate* gate) const { --gate->inside_; }
  };
  using Pass = std::unique_ptr<PauseGate, Leave>;

  bool is_shut() const { return is_shut_.load(); }

  // Null if the gate is shut. Work that is queued under a pass comes before any pause.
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
  void AwaitPasses() const {
    while (inside_.load() != 0) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  void Open() { is_shut_.store(false); }

 private:
  std::atomic<bool> is_shut_{false};
  std::atomic<int> inside_{0};
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_PAUSE_GATE_H_
