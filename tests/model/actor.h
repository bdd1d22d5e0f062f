// A random program that keeps the rules of the allocator's API.
#ifndef TARN_TESTS_MODEL_ACTOR_H_
#define TARN_TESTS_MODEL_ACTOR_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <set>
#include <vector>

#include "allocator/base/locks.h"
#include "tests/support/world/world.h"

namespace tarn::test_support {

// Gives the same numbers with every standard library, which the distributions do not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  uint64_t Next() { return engine_(); }
  uint64_t Below(uint64_t bound) { return Next() % bound; }
  bool OneIn(uint64_t count) { return Below(count) == 0; }

 private:
  std::mt19937_64 engine_;
};

// What the actors of one device share.
struct Stage {
  DeviceId device{};
  Bytes room;                 // For the default pool, whatever the side pool holds.
  Pool* side_pool = nullptr;  // Has a limit that requests often exceed.
  bool sole_actor = false;    // If so, the actor can tell when an allocation must succeed.
  Mutex mutex;
  // Blocks on their way between actors. Their uses are all ordered on the legacy stream.
  std::vector<Range> passed TARN_GUARDED_BY(mutex);
};

// Acts on one thread at a time, on which the stage's device is current.
class Actor {
 public:
  Actor(World& world, Stage& stage, uint64_t seed);

  void Step();
  // Must precede a move to another thread, where the per-thread handle means another stream.
  void LeaveThread() { Vacate(kPerThreadStream); }
  void FreeEverything();

  // Whether this thread is in a call that must time out rather than see a hold end.
  static bool Stubborn();

 private:
  struct Block {
    Range range;
    Pool* pool = nullptr;
    MaybeStream origin;            // Every use is ordered after this stream.
    std::set<StreamHandle> users;  // Those that are not declared must come before the free.
    std::set<StreamHandle> declared;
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

  void Free(const Block& block, MaybeStream stream);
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
  std::vector<StreamHandle> streams_;  // The two default ones first.
  StreamHandle favourite_;             // Real programs make runs of calls on one stream.
  std::vector<Block> blocks_;
  size_t wanted_blocks_ = 8;
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_MODEL_ACTOR_H_
