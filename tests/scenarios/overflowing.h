// The fixture of the scenarios in which a pool overflows to the host.
#ifndef TARN_TESTS_SCENARIOS_OVERFLOWING_H_
#define TARN_TESTS_SCENARIOS_OVERFLOWING_H_

#include <gmock/gmock.h>

#include <string>

#include "tests/scenarios/scenario.h"
#include "tests/support/world/marks.h"

namespace tarn::test_support {

class OverflowScenario : public Scenario {
 protected:
  static constexpr Bytes kRoom = MiB(64);

  // A world with a stream, whose default pool has no room left.
  World& StartFull(SimConfig config = {}, Options options = {.overflow = MiB(256)}) {
    options.limit = kRoom;
    World& world = Start(config, options);
    stream_ = NewStream();
    const bool has_guards = options.debug == DebugMode::kOn;
    filler_ = world.Allocate(has_guards ? kRoom - KiB(64) : kRoom, stream_);
    EXPECT_FALSE(world.IsOnHost(filler_));
    return world;
  }

  StreamHandle stream() const { return stream_; }
  Range filler() const { return filler_; }

  // Of a request that must fail.
  static std::string Report(World& world, Bytes size, MaybeStream stream, Pool* pool = nullptr) {
    const Result<Range> block = world.TryAllocate(size, stream, pool);
    EXPECT_EQ(block.status().code(), Code::kOutOfMemory);
    return std::string(block.status().message());
  }

 private:
  StreamHandle stream_{};
  Range filler_;
};

}  // namespace tarn::test_support

#endif  // TARN_TESTS_SCENARIOS_OVERFLOWING_H_
