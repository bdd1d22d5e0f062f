// Streams that take turns with the pool's memory record few fences, and still pass it on.
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

constexpr Bytes kLayer = MiB(100);
constexpr uint64_t kLayers = 48;

class Turns : public Scenario {
 protected:
  // Each layer's output is freed once the next is made. Returns the last, which is still live.
  static Range RunLayers(World& w, StreamHandle stream) {
    Range input = w.Allocate(kLayer, stream);
    for (uint64_t layer = 0; layer < kLayers; ++layer) {
      const Range output = w.Allocate(kLayer, stream);
      w.Use(input, stream);
      w.Use(output, stream);
      w.Free(input, stream);
      input = output;
    }
    return input;
  }

  // Each keeps a small block, so that no free is its stream's last. Returns the fences recorded.
  uint64_t TakeTurns(World& w, int turns) {
    while (streams_.size() < 2) w.Allocate(KiB(1), streams_.emplace_back(NewStream()));
    const uint64_t before = w.Stats().calls.fences;
    for (int turn = 0; turn < turns; ++turn) {
      for (const StreamHandle stream : streams_) {
        w.Free(RunLayers(w, stream), stream);
        w.Synchronize(stream);
      }
    }
    return w.Stats().calls.fences - before;
  }

  std::vector<StreamHandle> streams_;
};
TARN_RUN_AT_EACH_PACE(Turns);

TEST_P(Turns, FencesThinOutOnceTheStreamsRestAlikeAndMemoryStillPasses) {
  World& w = Start();
  TakeTurns(w, 2);
  EXPECT_GE(TakeTurns(w, 1), 2 * kLayers);
  TakeTurns(w, 8);
  const Bytes reserved = w.Stats().reserved;
  EXPECT_LE(TakeTurns(w, 4), 4 * 2 * kLayers / 8);
  EXPECT_EQ(w.Stats().reserved, reserved);
  EXPECT_LT(reserved, kLayer * 3);
}

TEST_P(Turns, AStreamThatStopsHigherThanUsualKeepsItsUnfinishedBytesAndFencesInFullAgain) {
  World& w = Start();
  TakeTurns(w, 12);
  const StreamHandle stopped = streams_[0];
  w.Hold(stopped);
  const Range kept = RunLayers(w, stopped);
  const Range unfinished = w.Cycle(kLayer, stopped);
  EXPECT_FALSE(w.sim().ShareBytes(unfinished, w.Allocate(kLayer, streams_[1])));

  w.Go(stopped);
  const uint64_t before = w.Stats().calls.fences;
  w.Free(RunLayers(w, stopped), stopped);
  EXPECT_GE(w.Stats().calls.fences - before, kLayers);
  w.Free(kept, stopped);
}

}  // namespace
}  // namespace tarn::test_support
