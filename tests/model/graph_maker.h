// The part of a random program that captures, launches and destroys graphs.
#ifndef TARN_TESTS_MODEL_GRAPH_MAKER_H_
#define TARN_TESTS_MODEL_GRAPH_MAKER_H_

#include <array>
#include <cstddef>
#include <vector>

#include "tests/model/stage.h"

namespace tarn::test_support {

// Captures on streams of its own, so that a capture stays open while its actor does other things.
class GraphMaker {
 public:
  GraphMaker(World& world, const Stage& stage, Dice& dice);

  bool capturing() const { return !joined_.empty(); }
  StreamHandle origin() const { return streams_.front(); }

  // `doomed`, if any, is freed in the capture. Its uses so far are all ordered on origin().
  void Begin(Range doomed);
  // `stream` is any that is not capturing.
  void Step(StreamHandle stream);
  void EndAnyCapture() {
    if (capturing()) End();
  }
  void DestroyEverything();

 private:
  struct Block {
    Range range;
    StreamHandle home;
  };

  void Allocate();
  void Free();
  void End();
  void Launch(StreamHandle stream);
  void Destroy();
  void FreeOutput();
  StreamHandle AnyJoined() { return joined_[dice_.Below(joined_.size())]; }
  template <typename T>
  T Take(std::vector<T>& items);

  World& world_;
  const Stage& stage_;
  Dice& dice_;
  std::array<StreamHandle, 3> streams_{};
  StreamHandle anchor_{};  // Every launch is ordered between two of its points.

  // Of the capture in progress.
  std::vector<StreamHandle> joined_;
  std::vector<Block> blocks_;
  Pool* pool_ = nullptr;

  std::vector<GraphHandle> graphs_;
  std::vector<Range> outputs_;  // They have outlived their captures.
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_MODEL_GRAPH_MAKER_H_
