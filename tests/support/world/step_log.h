// The latest steps of a test, to explain its failure.
#ifndef TARN_TESTS_SUPPORT_WORLD_STEP_LOG_H_
#define TARN_TESTS_SUPPORT_WORLD_STEP_LOG_H_

#include <array>
#include <cstdint>
#include <string>

#include "allocator/base/locks.h"
#include "allocator/base/units.h"

namespace tarn::test_support {

// Also prints itself if the process aborts, which is how a broken invariant ends. Thread-safe.
// Only one may exist at a time.
class StepLog {
 public:
  struct Step {
    const char* verb = "";
    Range range;
    StreamId stream = kNoStream;
  };

  explicit StepLog(std::string title);
  ~StepLog();
  StepLog(const StepLog&) = delete;
  StepLog& operator=(const StepLog&) = delete;

  void Add(Step step);
  void Print();

 private:
  const std::string title_;
  void (*const earlier_handler_)(int);
  Mutex mutex_;
  std::array<Step, 200> latest_ TARN_GUARDED_BY(mutex_);
  uint64_t count_ TARN_GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_SUPPORT_WORLD_STEP_LOG_H_
