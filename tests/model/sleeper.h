// The part of a random program that pauses and resumes a pool, and checks its contents.
#ifndef TARN_TESTS_MODEL_SLEEPER_H_
#define TARN_TESTS_MODEL_SLEEPER_H_

#include <cstdint>
#include <vector>

#include "tests/model/stage.h"

namespace tarn::test_support {

// It has a pool and streams of its own, since no thread may use a pool that another is pausing.
class Sleeper {
 public:
  Sleeper(World& world, const Stage& stage, Dice& dice);

  void Step();
  // The pool stays, and may be paused.
  void DestroyEverything();
  Pool* pool() const { return pool_; }

 private:
  struct Block {
    Range range;
    uint8_t value;
  };

  void Allocate();
  void Free();
  void Pause();
  void Resume();
  void ReplaceGraph();
  void DestroyGraph();
  void ExpectContents();

  World& world_;
  const Stage& stage_;
  Dice& dice_;
  Pool* pool_ = nullptr;
  StreamHandle stream_{};
  StreamHandle capturing_{};
  std::vector<Block> blocks_;
  GraphHandle graph_{};
  bool is_paused_ = false;
  PauseMode mode_{};
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_MODEL_SLEEPER_H_
