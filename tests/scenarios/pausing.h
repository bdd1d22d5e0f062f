// The fixture of the scenarios that pause a pool.
#ifndef TARN_TESTS_SCENARIOS_PAUSING_H_
#define TARN_TESTS_SCENARIOS_PAUSING_H_

#include <string>
#include <string_view>
#include <vector>

#include "tests/scenarios/scenario.h"
#include "tests/support/world/marks.h"

namespace tarn::test_support {

class PausingScenario : public Scenario {
 protected:
  // A world with a pool named "weights", and a stream.
  World& StartWithPool(SimConfig config = {}, Options options = {}) {
    running_ = &Start(config, options);
    options.timeout = kTimeout;
    pool_ = running_->CreatePool(options, {}, "weights");
    stream_ = NewStream();
    marked_.clear();
    return *running_;
  }

  Pool* pool() const { return pool_; }
  StreamHandle stream() const { return stream_; }
  PoolStats Stats() { return running_->Stats(pool_); }

  // A block of the pool, whose contents ExpectContents checks.
  Range Marked(Bytes size) {
    const Range block = running_->Allocate(size, stream_, pool_);
    Mark(*running_, block, ValueOf(marked_.size()), stream_);
    return marked_.emplace_back(block);
  }

  // One that is made of scattered pages, in a pool with a limit of 128 MiB.
  Range MarkedInView() {
    std::vector<Range> holes;
    for (int i = 0; i < 4; ++i) {
      holes.push_back(running_->Allocate(MiB(21), stream_, pool_));
      Marked(MiB(9));
    }
    for (const Range hole : holes) running_->Free(hole, stream_);
    const Range block = Marked(MiB(60));
    EXPECT_GT(Stats().calls.pages.moved, 0U);
    return block;
  }

  void ExpectContents() {
    for (size_t i = 0; i < marked_.size(); ++i) {
      EXPECT_TRUE(IsMarked(*running_, marked_[i], ValueOf(i), stream_)) << "Block " << i;
    }
  }

  static testing::AssertionResult Says(const Status& status, Code code, std::string_view text) {
    if (status.code() == code && status.message().find(text) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << static_cast<int>(status.code()) << ": " << status.message();
  }

 private:
  static uint8_t ValueOf(size_t index) { return static_cast<uint8_t>(index * 10 + 1); }

  World* running_ = nullptr;
  Pool* pool_ = nullptr;
  StreamHandle stream_{};
  std::vector<Range> marked_;
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_SCENARIOS_PAUSING_H_
