// A random program that keeps the rules of the allocator's API.
#ifndef TARN_TESTS_MODEL_ACTOR_H_
#define TARN_TESTS_MODEL_ACTOR_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "tests/model/graph_maker.h"
#include "tests/model/sleeper.h"
#include "tests/model/stage.h"

namespace tarn::test_support {

// Acts on one thread at a time, on which the stage's device is current.
class Actor {
 public:
  Actor(World& world, Stage& stage, uint64_t seed);

  void Step();
  // Must precede a move to another thread, where the per-thread handle means another stream, and
  // no capture has been announced.
  void LeaveThread() {
    graphs_.EndAnyCapture();
    Vacate(kPerThreadStream);
  }
  void FreeEverything();
  Pool* pool_to_pause() const { return sleeper_.pool(); }

  // Whether this thread is in a call that must time out rather than see a hold end.
  static bool Stubborn();

 private:
  struct Block {
    Range range;
    Pool* pool = nullptr;
    MaybeStream origin;            // Every use is ordered after this stream.
    std::set<StreamHandle> users;  // Those that are not declared must come before the free.
    std::set<StreamHandle> declared;
    bool passed = false;  // If so, `origin` is not the stream that allocated it.
  };

  void Allocate();
  void Use();
  void FreeAny();
  void ReplaceStream();
  void Pass();
  void Receive();
  void Stall();
  void Progress();
  void Trim();
  void WorkOnGraphs();

  void Free(const Block& block, MaybeStream stream);
  void FreeToOwner(const Block& block);
  void Drop(const Block& block);
  // Has `owner` wait for the streams that still used its blocks when they were dropped.
  void AwaitDropped(StreamHandle owner);
  // Ends every block's need for the stream.
  void Vacate(StreamHandle stream);
  bool MustFit(Bytes size) const;
  Bytes AnySize();
  StreamHandle AnyStream() { return streams_[dice_.Below(streams_.size())]; }
  StreamHandle NewStream();
  Block Take(size_t index);

  World& world_;
  Stage& stage_;
  Dice dice_;
  GraphMaker graphs_;
  Sleeper sleeper_;
  std::vector<StreamHandle> streams_;  // The two default ones first.
  StreamHandle favourite_;             // Real programs make runs of calls on one stream.
  std::vector<Block> blocks_;
  std::map<StreamHandle, std::set<StreamHandle>> users_of_dropped_;
  size_t wanted_blocks_ = 8;
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_MODEL_ACTOR_H_
